#include "models/clips/frame_store.h"

#include <algorithm>
#include <mutex>

#include <zip.h>

#include "models/image/decode.h"
#include "models/image/image_files.h"
#include "runtime/core/text.h"

namespace keel::clips {
namespace {

constexpr std::uintmax_t kMaxFrameFile = 256 * kMebibyte;

class FolderStore final : public FrameStore {
 public:
  explicit FolderStore(fs::path root) : root_(std::move(root)) {}

  std::string read(const std::string& name) const override {
    return read_file(root_ / name, kMaxFrameFile);
  }
  bool has(const std::string& name) const override {
    std::error_code absent;
    return fs::exists(root_ / name, absent);
  }
  fs::path file_of(const std::string& name) const override { return root_ / name; }

 private:
  std::vector<std::string> names_in(const std::string& folder) const override {
    std::vector<std::string> names;
    if (std::error_code absent; !fs::is_directory(root_ / folder / ".", absent)) return names;
    for (const auto& entry : sorted_entries(root_ / folder / ".")) {
      names.push_back(folder + entry.path().filename().string());
    }
    return names;
  }

  fs::path root_;
};

class ZipStore final : public FrameStore {
 public:
  ZipStore(fs::path path, const fs::path& inner)
      : path_(std::move(path)),
        inner_(inner.empty() ? "" : (inner / "").string()),
        archive_(zip_open(path_.c_str(), ZIP_RDONLY, nullptr), zip_discard) {
    if (!archive_) {
      throw InputError("{}: not a zip archive, or one that is cut short", path_.string());
    }
    for (zip_int64_t i = 0, count = zip_get_num_entries(archive_.get(), 0); i < count; ++i) {
      const char* name = zip_get_name(archive_.get(), i, 0);
      if (name && std::string_view(name).starts_with(inner_)) {
        names_.emplace_back(name + inner_.size());
      }
    }
    std::ranges::sort(names_);
  }

  // libzip serves one thread at a time, and decoding, which takes far longer, is outside the lock.
  std::string read(const std::string& name) const override {
    const std::string full = inner_ + name;
    const auto fail = [&](std::string_view problem) {
      return InputError("{}/{}: {}", path_.string(), full, problem);
    };
    const std::scoped_lock lock(mutex_);
    zip_stat_t entry;
    if (zip_stat(archive_.get(), full.c_str(), 0, &entry) != 0) throw fail("not in the archive");
    if (entry.size > kMaxFrameFile) {
      throw fail("larger than the limit of " + format_bytes(kMaxFrameFile));
    }
    const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(
        zip_fopen_index(archive_.get(), entry.index, 0), zip_fclose);
    if (!file) throw fail(zip_strerror(archive_.get()));
    // Asking for one byte more reaches the end, where the checksum is compared.
    std::string bytes(entry.size + 1, '\0');
    if (std::cmp_not_equal(zip_fread(file.get(), bytes.data(), bytes.size()), entry.size) ||
        zip_fread(file.get(), &bytes.back(), 1) != 0) {
      throw fail("damaged in the archive");
    }
    bytes.pop_back();
    return bytes;
  }

  bool has(const std::string& name) const override {
    return std::ranges::binary_search(names_, std::string_view(name));
  }
  fs::path file_of(const std::string& /*name*/) const override { return path_; }

 private:
  std::vector<std::string> names_in(const std::string& folder) const override {
    std::vector<std::string> names;
    for (auto name = std::ranges::lower_bound(names_, folder);
         name != names_.end() && name->starts_with(folder); ++name) {
      const std::string_view rest = name->substr(folder.size());
      if (rest.find('/') == std::string_view::npos && !rest.starts_with('.')) {
        names.emplace_back(*name);
      }
    }
    return names;
  }

  fs::path path_;
  std::string inner_;
  std::unique_ptr<zip_t, decltype(&zip_discard)> archive_;
  std::vector<std::string_view> names_;  // The archive owns the strings.
  mutable std::mutex mutex_;
};

class StoredFrames final : public FrameSource {
 public:
  StoredFrames(const FrameStore& store, std::int64_t count,
               std::function<std::string(std::int64_t)> name_of)
      : store_(store), count_(count), name_of_(std::move(name_of)) {}

  std::int64_t count() const override { return count_; }

 private:
  at::Tensor read_next(std::span<const std::int64_t> later) override {
    const std::string name = name_of_(later.front());
    const std::string bytes = store_.read(name);
    return blame(name, [&] { return decode_image(bytes).flip(2); });
  }

  const FrameStore& store_;
  std::int64_t count_;
  std::function<std::string(std::int64_t)> name_of_;
};

}  // namespace

std::unique_ptr<FrameStore> FrameStore::open(const fs::path& root) {
  const fs::path whole = root.lexically_normal();
  for (fs::path part = whole; part.has_relative_path(); part = part.parent_path()) {
    if (std::error_code absent; !fs::is_regular_file(part, absent)) continue;
    const fs::path inner = whole.lexically_relative(part);
    return std::make_unique<ZipStore>(part, inner == "." ? fs::path() : inner);
  }
  return std::make_unique<FolderStore>(root);
}

std::vector<std::string> FrameStore::list(const std::string& stem) const {
  std::vector<std::string> names = names_in(stem.ends_with('/') ? stem : stem + "/");
  if (names.empty()) names = names_in(stem.substr(0, stem.rfind('/') + 1));
  std::erase_if(names, [&](const std::string& name) {
    // "clip1" must not take the frames of "clip10".
    return !name.starts_with(stem) ||
           (!stem.ends_with('/') && std::isalnum(static_cast<unsigned char>(name[stem.size()]))) ||
           !has_ending(name, image_extensions());
  });
  std::ranges::stable_sort(names, {}, &std::string::size);
  return names;
}

std::unique_ptr<FrameSource> FrameStore::frames(
    std::int64_t count, std::function<std::string(std::int64_t)> name_of) const {
  return std::make_unique<StoredFrames>(*this, count, std::move(name_of));
}

}  // namespace keel::clips
