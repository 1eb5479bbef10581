// Datasets of image files and mask files.

#include <algorithm>

#include "models/image/image_files.h"
#include "models/tasks/segmentation/data/mask_files.h"
#include "models/tasks/segmentation/data/masked_images.h"
#include "models/tasks/segmentation/data/parts.h"
#include "models/tasks/segmentation/data/presets.h"
#include "runtime/data/fingerprint.h"

namespace keel::segmentation {
namespace {

// `usual` has the defaults, with folders that are relative to the root.
Layout read_layout(const Options& options, const Layout& usual) {
  const fs::path root = expand_home(options.get_or<std::string>("data_root", ""));
  const Options prefix = options.section("data_prefix");
  return {root,
          root / expand_home(prefix.get_or("img_path", usual.images.string())),
          root / expand_home(prefix.get_or("seg_map_path", usual.masks.string())),
          options.get_or("img_suffix", usual.image_suffix),
          options.get_or("seg_map_suffix", usual.mask_suffix),
          !options.has("img_suffix") && usual.image_suffix.starts_with('.')};
}

// A hint that names one of the folder's files, for when none has the expected name.
std::string show_a_file(const fs::path& folder) {
  if (std::error_code absent; !fs::is_directory(folder, absent)) return {};
  const std::vector<std::string> files = find_images(folder);
  return files.empty() ? "" : fmt::format(" The folder has files such as {}.", files.front());
}

class FileDataset final : public MaskedImages {
 public:
  FileDataset(const Options& options, const Context& context, const Preset& preset,
              const Layout& usual)
      : MaskedImages(options, context, preset) {
    const Layout layout = read_layout(options, usual);
    const auto list = options.get_or<std::string>("ann_file", "");
    options.take("indices");
    options.take("holdout");
    options.finish();

    if (list.empty()) {
      scan(options, layout);
    } else {
      pairs_ = read_listed_pairs(layout.root / expand_home(list), layout);
      if (pairs_.empty()) options.fail("ann_file", "lists no images");
    }
    if (loads_masks()) require_masks(options, layout);
    set_items(options, std::ssize(pairs_));
  }

  std::vector<DataProblem> problems() const override { return problems_; }

  std::string annotation_checksum() const override {
    Checksum checksum;
    for (std::int64_t index = 0; index < size() && loads_masks(); ++index) {
      add_file_start(mask_record(record(index)).name(), checksum);
    }
    return checksum.text();
  }

 private:
  void scan(const Options& options, const Layout& layout) {
    if (std::error_code absent; !fs::is_directory(layout.images / ".", absent)) {
      options.fail({}, fmt::format("looks for images in '{}', which is not a folder\nSet data_root "
                                   "and data_prefix.img_path. They are relative to where trainer "
                                   "runs.",
                                   layout.images.string()));
    }
    pairs_ = scan_for_pairs(layout, problems_);
    if (!pairs_.empty()) return;
    options.fail(
        {}, fmt::format("has no samples: no name in '{}' ends with '{}'\nSet img_suffix.{}",
                        layout.images.string(), layout.image_suffix, show_a_file(layout.images)));
  }

  // A few that are missing are bad samples. If all are, the config is at fault.
  void require_masks(const Options& options, const Layout& layout) const {
    const auto has_mask = [](const FilePair& pair) {
      std::error_code absent;
      return pair.mask != pair.image && fs::exists(pair.mask, absent);
    };
    if (std::ranges::any_of(pairs_, has_mask)) return;
    options.fail({},
                 fmt::format("has a mask for none of its {} images: that of {} would be {}\nSet "
                             "data_prefix.seg_map_path and seg_map_suffix.{}",
                             pairs_.size(), pairs_.front().image, pairs_.front().mask,
                             show_a_file(layout.masks)));
  }

  std::string image_name(std::int64_t item) const override { return pairs_[item].image; }

  std::string image_file(std::int64_t item) const override { return pairs_[item].image; }

  std::string mask_name(std::int64_t item) const override { return pairs_[item].mask; }

  void fill(std::int64_t item, Sample& sample) const override {
    sample.texts[kImagePath] = pairs_[item].image;
  }

  StoredMask read_mask(std::int64_t item) const override {
    return decode_mask(read_file(pairs_[item].mask, kGibibyte));
  }

  std::vector<FilePair> pairs_;
  std::vector<DataProblem> problems_;
};

struct Kind {
  Preset preset{};
  Layout usual{};
};

Kind cityscapes(const Options& options) {
  const Layout usual{.image_suffix = "_leftImg8bit.png",
                     .mask_suffix = "_gtFine_labelTrainIds.png"};
  const std::string suffix = options.get_or("seg_map_suffix", usual.mask_suffix);
  return {cityscapes_preset(suffix.ends_with("_labelIds.png")), usual};
}

Kind pascal_voc(const Options& options) {
  if (!options.has("ann_file")) options.fail_missing("ann_file");
  return {voc_preset(), {.images = "JPEGImages", .masks = "SegmentationClass"}};
}

Kind duts(const Options& options) {
  if (!options.has("split")) {
    if (!options.has("data_prefix") && !options.has("ann_file")) options.fail_missing("split");
    return {duts_preset()};
  }
  const bool is_test = options.one_of("split", {"train", "test"}) == "test";
  return {duts_preset(),
          {.images = is_test ? "DUTS-TE/DUTS-TE-Image" : "DUTS-TR/DUTS-TR-Image",
           .masks = is_test ? "DUTS-TE/DUTS-TE-Mask" : "DUTS-TR/DUTS-TR-Mask"}};
}

}  // namespace

void register_file_datasets(Registry& registry) {
  const auto add = [&](std::string_view name, Kind (*describe)(const Options&)) {
    registry.add<Dataset>(name, [=](const Options& options, const Dataset::Context& context) {
      const Kind kind = describe(options);
      return std::make_unique<FileDataset>(options, context, kind.preset, kind.usual);
    });
  };
  add("mmseg.BaseSegDataset", [](const Options& /*options*/) { return Kind{}; });
  add("mmseg.ADE20KDataset", [](const Options& /*options*/) { return Kind{ade20k_preset()}; });
  add("mmseg.CityscapesDataset", cityscapes);
  add("mmseg.PascalVOCDataset", pascal_voc);
  add("mmseg.DUTSDataset", duts);

  // These are as MMSegmentation's converters leave them.
  const auto add_converted = [&](std::string_view name, const Preset& preset, const char* images,
                                 const char* masks) {
    const Layout usual{.image_suffix = images, .mask_suffix = masks};
    registry.add<Dataset>(name, [=](const Options& options, const Dataset::Context& context) {
      return std::make_unique<FileDataset>(options, context, preset, usual);
    });
  };
  add_converted("mmseg.PascalContextDataset", pascal_context_preset(true), ".jpg", ".png");
  add_converted("mmseg.PascalContextDataset59", pascal_context_preset(false), ".jpg", ".png");
  add_converted("mmseg.COCOStuffDataset", coco_stuff_preset(), ".jpg", "_labelTrainIds.png");
  add_converted("mmseg.LoveDADataset", loveda_preset(), ".png", ".png");
  add_converted("mmseg.PotsdamDataset", isprs_preset(), ".png", ".png");
  add_converted("mmseg.ISPRSDataset", isprs_preset(), ".png", ".png");
  add_converted("mmseg.iSAIDDataset", isaid_preset(), ".png", "_instance_color_RGB.png");
  add_converted("mmseg.DRIVEDataset", vessels_preset(), ".png", "_manual1.png");
  add_converted("mmseg.STAREDataset", vessels_preset(), ".png", ".ah.png");
  add_converted("mmseg.ChaseDB1Dataset", vessels_preset(), ".png", "_1stHO.png");
  add_converted("mmseg.HRFDataset", vessels_preset(), ".png", ".png");
}

}  // namespace keel::segmentation
