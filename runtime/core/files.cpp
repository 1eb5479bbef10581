#include "runtime/core/files.h"

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/core/error.h"
#include "runtime/core/text.h"
#include "runtime/core/unicode.h"

namespace keel {
namespace {

[[noreturn]] void fail_to_read(const fs::path& path) {
  throw InputError("{}: cannot read: {}", path.string(), std::strerror(errno));
}

[[noreturn]] void fail_to_write(const fs::path& path) {
  throw ResourceError("{}: cannot write: {}", path.string(), std::strerror(errno));
}

}  // namespace

Descriptor& Descriptor::operator=(Descriptor&& other) noexcept {
  std::swap(number_, other.number_);
  return *this;
}

Descriptor::~Descriptor() {
  if (is_open()) ::close(number_);
}

fs::path expand_home(const std::string& path) {
  const char* home = std::getenv("HOME");
  return home && path.starts_with("~/") ? fs::path(home) / path.substr(2) : fs::path(path);
}

fs::path unused_path(const fs::path& path) {
  fs::path candidate = path;
  for (int i = 2; fs::exists(fs::symlink_status(candidate)); ++i) {
    candidate = fmt::format("{}.{}", path.string(), i);
  }
  return candidate;
}

bool is_within(const fs::path& path, const fs::path& folder) {
  const fs::path rest = fs::weakly_canonical(path).lexically_relative(fs::weakly_canonical(folder));
  return !rest.empty() && *rest.begin() != "..";
}

fs::path locate_listed(const fs::path& folder, std::string name) {
  if (std::error_code absent;
      name.find('\\') != std::string::npos && !fs::exists(folder / name, absent)) {
    std::ranges::replace(name, '\\', '/');
  }
  return folder / name;
}

std::string read_file(const fs::path& path, std::uintmax_t limit) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status{};
  if (!file.is_open() || ::fstat(file.number(), &status) != 0) fail_to_read(path);

  // The size is only a first guess: pipes and /proc files report none.
  std::string bytes;
  std::size_t filled = 0;
  for (auto known = static_cast<std::uintmax_t>(status.st_size); known <= limit; known = filled) {
    if (filled == bytes.size()) bytes.resize(known + filled + 4096);
    const ssize_t count = ::read(file.number(), bytes.data() + filled, bytes.size() - filled);
    if (count < 0 && errno != EINTR) fail_to_read(path);
    if (count > 0) filled += static_cast<std::size_t>(count);
    if (count == 0) {
      bytes.resize(filled);
      return bytes;
    }
  }
  throw InputError("{}: larger than the limit of {} for this kind of file", path.string(),
                   format_bytes(limit));
}

std::string read_text_file(const fs::path& path, std::uintmax_t limit) {
  std::string text = read_file(path, limit);
  if (const std::string encoding = marked_encoding(text); encoding != "UTF-8") {
    std::optional<std::string> converted =
        blame(path.string(), [&] { return to_utf8(text, encoding); });
    if (!converted) {
      throw InputError("{}: cannot read it as {}\nSave it as UTF-8.", path.string(), encoding);
    }
    text = *std::move(converted);
  }
  if (text.find('\0') != std::string::npos) {
    throw InputError("{}: not a text file\nIf it is text, save it as UTF-8.", path.string());
  }
  if (text.starts_with("\xef\xbb\xbf")) text.erase(0, 3);
  std::size_t kept = std::min(text.find('\r'), text.size());
  for (std::size_t i = kept; i < text.size(); ++i) {
    if (text[i] == '\r' && text[i + 1] == '\n') continue;
    text[kept++] = text[i] == '\r' ? '\n' : text[i];
  }
  text.resize(kept);
  return text;
}

std::vector<std::string> read_lines(const fs::path& path) {
  std::vector<std::string> lines;
  for_each_line(path, [&](std::string_view line, std::int64_t) { lines.emplace_back(line); });
  return lines;
}

void for_each_line(const fs::path& path, const LineVisitor& visit) {
  for_each_untrimmed_line(
      path, [&](std::string_view line, std::int64_t number) { visit(trim(line), number); });
}

void for_each_untrimmed_line(const fs::path& path, const LineVisitor& visit) {
  const std::string text = read_text_file(path, 4 * kGibibyte);
  for (std::int64_t number = 1; const std::string_view line : split(text, '\n')) {
    if (!is_utf8(line)) {
      throw InputError("{}:{}: not UTF-8\nSave the file as UTF-8.", path.string(), number);
    }
    if (!trim(line).empty()) visit(line, number);
    ++number;
  }
}

OutputFile::OutputFile(fs::path path, Mode mode)
    : path_(std::move(path)),
      descriptor_(::open(
          path_.c_str(),
          O_WRONLY | O_CREAT | O_CLOEXEC | (mode == Mode::append ? O_APPEND : O_TRUNC), 0666)) {
  if (!descriptor_.is_open()) fail_to_write(path_);
}

void OutputFile::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor_.number(), bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) fail_to_write(path_);
    if (count > 0) bytes.remove_prefix(static_cast<std::size_t>(count));
  }
}

void OutputFile::sync() {
  if (::fsync(descriptor_.number()) != 0) fail_to_write(path_);
}

void sync_path(const fs::path& path) {
  const Descriptor descriptor(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  // Some network file systems cannot sync a folder, and say so with EINVAL.
  if (!descriptor.is_open() || (::fsync(descriptor.number()) != 0 && errno != EINVAL)) {
    fail_to_write(path);
  }
}

void write_file_atomically(const fs::path& path, std::string_view bytes) {
  const fs::path partial = path.string() + ".partial";
  OutputFile file(partial);
  try {
    file.write(bytes);
    file.sync();
    fs::rename(partial, path);
  } catch (...) {
    std::error_code ignored;
    fs::remove(partial, ignored);
    throw;
  }
  sync_path(fs::absolute(path).parent_path());
}

}  // namespace keel
