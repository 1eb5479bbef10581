#include "runtime/data/fingerprint.h"

#include <algorithm>
#include <fstream>

#include "runtime/core/files.h"

namespace keel {

DataFingerprint DataFingerprint::of(const Dataset& dataset) {
  Checksum samples;
  for (std::int64_t i = 0; i < dataset.size(); ++i) {
    const std::string name = dataset.name(i);
    samples.add(fmt::format("{} {}\n", name.substr(name.rfind('/') + 1), dataset.categories(i)));
  }
  Checksum files;
  const std::int64_t count = std::min<std::int64_t>(dataset.size(), 256);
  for (std::int64_t i = 0; i < count; ++i) {
    add_file_start(dataset.file(i * dataset.size() / count), files);
  }
  return {samples.text(), Checksum().add(dataset.annotation_checksum()).text(), files.text()};
}

std::string_view DataFingerprint::change_since(const DataFingerprint& earlier) const {
  const auto differs = [&](std::string DataFingerprint::* part) {
    return !(earlier.*part).empty() && earlier.*part != this->*part;
  };
  if (differs(&DataFingerprint::samples)) return "some were added, removed, renamed or relabelled";
  if (differs(&DataFingerprint::annotations)) return "their annotations have changed";
  return differs(&DataFingerprint::files) ? "the contents of their files have changed" : "";
}

void add_file_start(const std::string& path, Checksum& checksum) {
  std::error_code unreadable;
  const std::uintmax_t size = fs::file_size(path, unreadable);
  if (unreadable) return;
  std::string start(std::min<std::uintmax_t>(size, 64 << 10), '\0');
  std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start));
  checksum.add(std::to_string(size)).add(start);
}

}  // namespace keel
