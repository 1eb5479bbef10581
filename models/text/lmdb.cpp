#include <lmdb.h>

#include "models/text/lmdb_file.h"
#include "runtime/core/error.h"

namespace keel::text {
namespace {

class MappedLmdb final : public LmdbFile {
 public:
  explicit MappedLmdb(const fs::path& path)
      : file_(fs::is_directory(path) ? path / "data.mdb" : path) {
    std::error_code error;
    const std::uintmax_t size = fs::file_size(file_, error);
    if (error) throw InputError("{}: {}", file_.string(), error.message());
    if (size == 0) check(MDB_INVALID);

    MDB_env* environment = nullptr;
    check(mdb_env_create(&environment));
    environment_.reset(environment);
    // The size that the file records is its writer's limit, which is often a terabyte.
    check(mdb_env_set_mapsize(environment, size));
    check(mdb_env_open(environment, file_.c_str(),
                       MDB_RDONLY | MDB_NOSUBDIR | MDB_NOLOCK | MDB_NOTLS | MDB_NORDAHEAD, 0));

    // A read past the end of a mapped file would kill the process.
    MDB_envinfo info{};
    MDB_stat pages{};
    check(mdb_env_info(environment, &info));
    check(mdb_env_stat(environment, &pages));
    if (info.me_last_pgno >= size / pages.ms_psize) {
      throw InputError("{}: the database is cut short, at {} of its {} pages\nCopy it again.",
                       file_.string(), size / pages.ms_psize, info.me_last_pgno + 1);
    }
    check(mdb_dbi_open(begin().get(), nullptr, 0, &table_));
  }

  std::optional<std::string> find(std::string_view key) const override {
    const Transaction transaction = begin();
    MDB_val name{key.size(), const_cast<char*>(key.data())};
    MDB_val value{};
    const int status = mdb_get(transaction.get(), table_, &name, &value);
    if (status == MDB_NOTFOUND) return std::nullopt;
    check(status);
    return std::string(static_cast<const char*>(value.mv_data), value.mv_size);
  }

 private:
  using Transaction = std::unique_ptr<MDB_txn, void (*)(MDB_txn*)>;

  Transaction begin() const {
    MDB_txn* transaction = nullptr;
    check(mdb_txn_begin(environment_.get(), nullptr, MDB_RDONLY, &transaction));
    return {transaction, mdb_txn_abort};
  }

  void check(int status) const {
    if (status != MDB_SUCCESS) throw InputError("{}: {}", file_.string(), mdb_strerror(status));
  }

  fs::path file_;
  std::unique_ptr<MDB_env, void (*)(MDB_env*)> environment_{nullptr, mdb_env_close};
  MDB_dbi table_ = 0;
};

}  // namespace

std::unique_ptr<LmdbFile> open_lmdb(const fs::path& path) {
  return std::make_unique<MappedLmdb>(path);
}

}  // namespace keel::text
