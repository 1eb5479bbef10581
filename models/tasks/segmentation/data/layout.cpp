// Folders of images and folders of masks, whose files have the same names.
#include "models/layouts/layout.h"

#include <algorithm>
#include <regex>

#include "models/tasks/segmentation/data/mask_legend.h"
#include "models/tasks/segmentation/segmentation.h"
#include "runtime/core/folders.h"
#include "runtime/core/text.h"

namespace keel {
namespace {

struct MaskFolder {
  fs::path place;
  /// What follows an image's name in its mask's: "_mask.png".
  std::string suffix;
  std::map<fs::path, int> votes{};
  std::vector<std::string> files{};
};

// Whether `place` has a word for masks in a part of its path that `other` lacks.
bool is_named_for_masks(const fs::path& place, const fs::path& other) {
  static const std::regex word(
      "mask|annot|label|segm|truth|(^|[^a-z])(gts?|segs?|anns?)([^a-z]|$)");
  return std::ranges::any_of(place, [&](const fs::path& part) {
    return std::ranges::count(other, part) == 0 &&
           std::regex_search(lower_case(part.string()), word);
  });
}

std::optional<MaskFolder> as_mask_folder(const DataFolder& folder, const fs::path& place) {
  // Pascal VOC's masks of single objects.
  if (place.filename() == "SegmentationObject") return std::nullopt;
  for (const std::string_view mark :
       {"", "_mask", "-mask", "_masks", "_seg", "_segmentation", "_label", "_gt", "_L"}) {
    MaskFolder masks{place, ""};
    for (const fs::path& name : folder.images().at(place)) {
      const std::string stem = name.stem();
      if (!stem.ends_with(mark)) continue;
      bool has_an_image = false;
      for (const fs::path& holder :
           folder.folders_with(stem.substr(0, stem.size() - mark.size()))) {
        if (mark.empty() &&
            (!is_named_for_masks(place, holder) || holder.filename() == "SegmentationObject"))
          continue;
        has_an_image = ++masks.votes[holder] > 0;
      }
      if (!has_an_image) continue;
      masks.suffix = std::string(mark) + lower_case(name.extension().string());
      masks.files.push_back(folder.root() / place / name);
    }
    // The folder may hold the images too.
    if (3 * masks.files.size() > folder.images().at(place).size()) return masks;
  }
  return std::nullopt;
}

DataDescription read_mask_folders(const DataFolder& folder,
                                  const std::map<fs::path, MaskFolder>& all, Log& log) {
  const auto keys = all | std::views::keys;
  const std::vector<fs::path> places(keys.begin(), keys.end());
  std::vector<fs::path> lists =
      folder.named({"train.txt", "trainval.txt", "val.txt", "test.txt", "default.txt"});
  std::erase_if(
      lists, [](const fs::path& list) { return list.parent_path().filename() != "Segmentation"; });
  const bool is_listed = places.size() == 1 && !lists.empty();
  const Named<fs::path> splits = assign_splits(is_listed ? lists : places);

  std::vector<std::string> files;
  for (const auto& [place, masks] : all)
    files.insert(files.end(), masks.files.begin(), masks.files.end());
  const segmentation::MaskLegend legend = segmentation::make_legend(files, folder, log);
  DataDescription data{"segmentation", {}, legend.classes};
  if (legend.binarizes) data.variables["binarize"] = 128;
  for (const auto& [split, place] : splits) {
    const MaskFolder& masks = all.at(is_listed ? places[0] : place);
    Json& dataset =
        data.splits[split] = {{"type", "BaseSegDataset"},
                              {"data_prefix",
                               {{"img_path", folder.elect(masks.votes, masks.place).string()},
                                {"seg_map_path", masks.place.string()}}}};
    if (masks.suffix != ".png") dataset["seg_map_suffix"] = masks.suffix;
    if (is_listed) dataset["ann_file"] = place.string();
    if (!legend.label_map.empty()) dataset["label_map"] = legend.label_map;
  }
  return data;
}

}  // namespace

std::optional<DataLayout> find_mask_folders(const DataFolder& folder) {
  std::map<fs::path, MaskFolder> all;
  for (const auto& [place, names] : folder.images()) {
    if (auto masks = as_mask_folder(folder, place)) all.emplace(place, *std::move(masks));
  }
  if (all.empty() || folder.is_one_file()) return std::nullopt;
  return DataLayout{"masks", all.begin()->first,
                    [&folder, all](Log& log) { return read_mask_folders(folder, all, log); }};
}

}  // namespace keel
