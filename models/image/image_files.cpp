#include "models/image/image_files.h"

#include <fstream>

#include "models/image/formats.h"
#include "runtime/core/error.h"

namespace keel {

const std::vector<std::string>& image_extensions() {
  static const std::vector<std::string> extensions{
      ".jpg",  ".jpeg", ".png", ".jfif", ".jpe", ".ppm",  ".bmp",  ".pgm", ".tif",
      ".tiff", ".webp", ".gif", ".pbm",  ".pnm", ".heic", ".heif", ".avif"};
  return extensions;
}

bool is_image_file(const std::string& path) {
  if (has_ending(path, image_extensions())) return true;
  if (has_ending(path, {"~", ".bak", ".orig", ".tmp", ".part", ".partial", ".crdownload"}) ||
      !fs::is_regular_file(path)) {
    return false;
  }
  std::string start(16, '\0');
  std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start));
  try {
    // A text file may well start as a BMP or PNM file does.
    const std::string_view format = image_format(start);
    return format != "BMP" && format != "PNM";
  } catch (const InputError&) {
    return false;
  }
}

std::vector<std::string> find_images(const fs::path& folder) {
  std::vector<std::string> files = find_files(folder);
  std::erase_if(files, [](const std::string& file) { return !is_image_file(file); });
  return files;
}

}  // namespace keel
