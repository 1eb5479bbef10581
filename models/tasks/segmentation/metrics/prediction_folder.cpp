#include "models/tasks/segmentation/metrics/prediction_folder.h"

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "models/image/picture.h"

namespace keel::segmentation {
namespace {

fs::path full_path(const std::string& image) { return fs::absolute(image).lexically_normal(); }

fs::path common_folder(const Dataset& dataset) {
  fs::path common = full_path(dataset.name(0)).parent_path();
  for (std::int64_t i = 1; i < dataset.size(); ++i) {
    const fs::path image = full_path(dataset.name(i));
    while (*image.lexically_relative(common).begin() == "..") common = common.parent_path();
  }
  return common;
}

}  // namespace

PredictionFolder::PredictionFolder(fs::path path, const Dataset& dataset) : path_(std::move(path)) {
  const auto find_clash = [&]() -> std::optional<std::pair<std::string, std::string>> {
    std::map<std::string, std::string> owners;
    for (std::int64_t i = 0; i < dataset.size(); ++i) {
      const std::string image = dataset.name(i);
      const std::string& owner = owners.emplace(file_of(image), image).first->second;
      if (owner != image) return std::pair(owner, image);
    }
    return std::nullopt;
  };
  if (!find_clash()) return;
  common_folder_ = common_folder(dataset);
  if (const auto clash = find_clash()) {
    throw InputError("{}: it would be the prediction for both {} and {}\nRename one of them.",
                     file_of(clash->first).string(), clash->first, clash->second);
  }
}

fs::path PredictionFolder::file_of(const std::string& image) const {
  fs::path name = common_folder_.empty() ? fs::path(image).filename()
                                         : full_path(image).lexically_relative(common_folder_);
  return path_ / name.replace_extension(".png");
}

void PredictionFolder::write(const std::string& image, const at::Tensor& values) const {
  const fs::path file = file_of(image);
  std::error_code left_to_the_write;
  fs::create_directories(file.parent_path(), left_to_the_write);
  OutputFile(file).write(png_file_of(values.unsqueeze(2)));
}

StoredMask PredictionFolder::read(const std::string& image) const {
  const std::string file = file_of(image);
  if (std::error_code absent; !fs::exists(file, absent)) {
    throw InputError("{}: no such file\nIt is the prediction for {}, and every image needs one.",
                     file, image);
  }
  const std::string bytes = read_file(file, kGibibyte);
  try {
    StoredMask mask = decode_mask(bytes);
    const auto is_grey = [](Rgb colour) { return colour == (colour & 0xFFU) * 0x010101U; };
    if (mask.kind == StoredMask::Kind::coloured && !std::ranges::all_of(mask.colours, is_grey)) {
      throw InputError("it is in colour\nSave predictions as grey levels, or as palette indices.");
    }
    return mask;
  } catch (const InputError& error) {
    throw InputError("{}: {}", file, error.what());
  }
}

}  // namespace keel::segmentation
