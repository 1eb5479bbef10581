#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace keel {

namespace fs = std::filesystem;

inline constexpr std::uintmax_t kMebibyte = 1U << 20U;
inline constexpr std::uintmax_t kGibibyte = 1U << 30U;

/// Owns a POSIX file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept;
  ~Descriptor();

  int number() const { return number_; }
  bool is_open() const { return number_ >= 0; }
  /// Hands the descriptor over to a new owner.
  int release() { return std::exchange(number_, -1); }

 private:
  int number_;
};

/// `path` with a leading `~/` replaced by the home folder, since no shell sees a config's paths.
fs::path expand_home(const std::string& path);

/// `path`, or if that is taken, the first of `path.2`, `path.3` and so on that is free.
fs::path unused_path(const fs::path& path);

/// Whether `path` is `folder` or lies below it, once links are followed.
bool is_within(const fs::path& path, const fs::path& folder);

/// The path of a file that annotations name. If they were written on Windows, backslashes separate
/// its folders.
fs::path locate_listed(const fs::path& folder, std::string name);

/// A whole file. Throws InputError if it cannot be read or is larger than `limit` bytes.
std::string read_file(const fs::path& path, std::uintmax_t limit);

/// A text file as UTF-8 with `\n` line ends, whatever its byte-order mark and line ends were.
std::string read_text_file(const fs::path& path, std::uintmax_t limit);

/// The lines of a UTF-8 file of up to 4 GiB: trimmed, and without the blank ones.
std::vector<std::string> read_lines(const fs::path& path);

/// Calls `visit` with each line that `read_lines` would return, and its line number.
using LineVisitor = std::function<void(std::string_view, std::int64_t)>;
void for_each_line(const fs::path& path, const LineVisitor& visit);
void for_each_untrimmed_line(const fs::path& path, const LineVisitor& visit);

/// A file being written, unbuffered. Every failure throws a ResourceError that names it.
class OutputFile {
 public:
  enum class Mode : std::uint8_t { replace, append };

  explicit OutputFile(fs::path path, Mode mode = Mode::replace);
  void write(std::string_view bytes);
  /// Returns once what was written is on the disk.
  void sync();

 private:
  fs::path path_;
  Descriptor descriptor_;
};

/// Makes a file's contents, or a folder's entries, durable.
void sync_path(const fs::path& path);

/// Replaces a file so that a crash leaves either the old contents or the new.
void write_file_atomically(const fs::path& path, std::string_view bytes);

}  // namespace keel
