#include <algorithm>
#include <map>
#include <optional>

#include <zip.h>

#include "runtime/core/error.h"
#include "runtime/core/files.h"
#include "runtime/weights/pth_container.h"

namespace keel {
namespace {

// PyTorch compresses nothing, and weights that someone else has compressed barely shrink.
constexpr std::uint64_t kMaxExpansion = 64;
constexpr std::string_view kPickle = "/data.pkl";

using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;

Archive open_archive(std::string_view bytes) {
  zip_source_t* source = zip_source_buffer_create(bytes.data(), bytes.size(), 0, nullptr);
  if (!source) throw std::bad_alloc();
  Archive archive(zip_open_from_source(source, ZIP_RDONLY, nullptr), zip_discard);
  if (archive) return archive;
  zip_source_free(source);
  throw InputError("the file is cut short or damaged: its zip archive has no valid index");
}

class ZipPth final : public PthContainer {
 public:
  explicit ZipPth(std::string_view bytes)
      : archive_(open_archive(bytes)), unclaimed_(kMebibyte + kMaxExpansion * bytes.size()) {
    list_records();
    if (records_.contains(folder_ + "/constants.pkl")) {
      throw InputError(
          "this is a TorchScript program, not a file of weights\nSave its weights in Python: "
          "torch.save(torch.jit.load(FILE).state_dict(), 'weights.pth')");
    }
    if (records_.contains(folder_ + "/byteorder") && whole("/byteorder") != "little") {
      throw InputError("it was saved on a big-endian machine, which Keel does not read");
    }
    pickled_ = whole(kPickle);
    std::string_view rest = pickled_;
    pickle_.emplace(rest);
  }

  const PickleValue& root() const override { return pickle_->root(); }

  std::size_t size_of(std::string_view storage) override {
    return claim(record(fmt::format("/data/{}", storage)));
  }

  void read(std::string_view storage, std::span<char> destination) override {
    extract(record(fmt::format("/data/{}", storage)), destination);
  }

 private:
  // All records are in one folder, which is named after the file as it was first saved.
  void list_records() {
    const zip_int64_t count = zip_get_num_entries(archive_.get(), 0);
    for (zip_int64_t index = 0; index < count; ++index) {
      zip_stat_t entry;
      if (zip_stat_index(archive_.get(), index, ZIP_FL_ENC_RAW, &entry) != 0) continue;
      records_.emplace(entry.name, entry);
    }
    const auto pickle = std::ranges::find_if(
        records_, [](const auto& entry) { return entry.first.ends_with(kPickle); });
    if (pickle == records_.end()) {
      throw InputError(
          "this zip archive was not written by torch.save\nIf the weights are in it, unpack it.");
    }
    folder_ = pickle->first.substr(0, pickle->first.size() - kPickle.size());
  }

  const zip_stat_t& record(std::string_view name) const {
    const auto found = records_.find(folder_ + std::string(name));
    if (found == records_.end()) throw InputError("the file is damaged: it lacks {}", name);
    return found->second;
  }

  std::size_t claim(const zip_stat_t& entry) {
    if (entry.size > unclaimed_) {
      throw InputError("it unpacks to more than the limit of {} times its size", kMaxExpansion);
    }
    unclaimed_ -= entry.size;
    return entry.size;
  }

  void extract(const zip_stat_t& entry, std::span<char> destination) const {
    const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(
        zip_fopen_index(archive_.get(), entry.index, 0), zip_fclose);
    if (!file) throw InputError("cannot read {}: {}", entry.name, zip_strerror(archive_.get()));
    // libzip compares checksums on a read past the end. PyTorch can be told to write 0 for them.
    char beyond = 0;
    if (zip_fread(file.get(), destination.data(), destination.size()) != std::ssize(destination) ||
        (entry.crc != 0 && zip_fread(file.get(), &beyond, 1) != 0)) {
      throw InputError("the file is damaged: {} has the wrong size or checksum", entry.name);
    }
  }

  std::string whole(std::string_view name) {
    std::string bytes(claim(record(name)), '\0');
    extract(record(name), bytes);
    return bytes;
  }

  Archive archive_;
  std::uint64_t unclaimed_;
  std::map<std::string, zip_stat_t> records_;
  std::string folder_;
  std::string pickled_;
  std::optional<Pickle> pickle_;
};

}  // namespace

std::unique_ptr<PthContainer> open_zip_pth(std::string_view bytes) {
  return std::make_unique<ZipPth>(bytes);
}

}  // namespace keel
