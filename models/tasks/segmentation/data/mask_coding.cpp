#include "models/tasks/segmentation/data/mask_coding.h"

#include <algorithm>

#include <ATen/ATen.h>

#include "runtime/config/registry.h"
#include "runtime/core/text.h"
#include "runtime/data/dataset_options.h"

namespace keel::segmentation {
namespace {

using Names = std::vector<std::string>;

constexpr std::int64_t kMaxValue = 65535;

bool is_step(const Options& step, std::string_view type) {
  return unscoped(step.get<std::string>("type")) == type;
}

// Upstream lists LoadAnnotations among the steps of its test-time views.
std::vector<Options> steps_with_views(const Options& dataset) {
  std::vector<Options> steps;
  for (const Options& step : dataset.sections("pipeline")) {
    steps.push_back(step);
    if (!is_step(step, "TestTimeAug")) continue;
    for (const std::vector<Options>& alternatives : step.section_lists("transforms"))
      std::ranges::copy(alternatives, std::back_inserter(steps));
  }
  return steps;
}

std::optional<LoadingOptions> find_loading(const Options& dataset) {
  std::optional<LoadingOptions> loading;
  for (const Options& step : steps_with_views(dataset)) {
    if (!is_step(step, "LoadAnnotations")) continue;
    if (loading) step.fail({}, "is the second LoadAnnotations of its pipeline");
    loading.emplace(step);
  }
  return loading;
}

// The index of `name`, or `names.size()` if it is absent. Names are trimmed, since upstream spells
// one of ADE20K's classes 'bed '.
std::int64_t place_of(std::string_view name, const Names& names) {
  return std::ranges::find(names, trim(name), trim) - names.begin();
}

bool is_among(const Names& names, const Names& others) {
  return std::ranges::all_of(
      names, [&](const std::string& name) { return place_of(name, others) < std::ssize(others); });
}

Names read_names(const Options& metainfo, const Names& known) {
  Names names = read_class_names(metainfo);
  if (std::ssize(names) > kVoid) {
    metainfo.fail("classes",
                  fmt::format("lists {} classes, and the limit is {}", names.size(), kVoid));
  }
  for (std::int64_t i = 0; i < std::ssize(names) && !known.empty(); ++i) {
    if (place_of(names[i], names) < i) {
      metainfo.fail("classes", fmt::format("lists '{}' twice", names[i]));
    }
    if (place_of(names[i], known) < std::ssize(known)) continue;
    metainfo.fail("classes", fmt::format("has '{}', which this type of dataset lacks\n{}\nFor "
                                         "classes of your own, use BaseSegDataset.",
                                         names[i], suggest(names[i], known)));
  }
  return names;
}

std::optional<Rgb> parse_colour(std::string_view text) {
  Rgb colour = 0;
  if (text.size() != 7 || text[0] != '#') return std::nullopt;
  const char* const end = text.data() + text.size();
  if (std::from_chars(text.data() + 1, end, colour, 16).ptr != end) return std::nullopt;
  return colour;
}

bool is_grey(Rgb colour) { return colour == (colour & 255U) * 0x010101U; }

std::vector<Level> distinct_levels(std::vector<Level> table) {
  std::erase_if(table, [](const Level& level) { return level.pixels == 0; });
  std::ranges::sort(table, {}, &Level::value);
  std::vector<Level> levels;
  for (const Level& level : table) {
    if (levels.empty() || levels.back().value != level.value) {
      levels.push_back(level);
    } else {
      levels.back().pixels += level.pixels;
    }
  }
  return levels;
}

}  // namespace

LoadingOptions::LoadingOptions(const Options& options)
    : reduce_zero_label(options.find<bool>("reduce_zero_label")),
      binarize(options.find<std::int64_t>("binarize", {1, 255})),
      where(options.where()) {
  options.supports_only("backend_args", "null");
  options.inapplicable({"imdecode_backend"});
}

std::string Level::text() const {
  return is_colour ? fmt::format("#{:06x}", value) : std::to_string(value);
}

std::string list_levels(const std::vector<Level>& levels) {
  Names texts(levels.size());
  std::ranges::transform(levels, texts.begin(), &Level::text);
  return abridged(texts, 24);
}

MaskCoding::MaskCoding(const Options& dataset, const Preset& preset, const Names& trained)
    : where_(dataset.where("type")),
      loading_(find_loading(dataset)),
      binarize_(loading_ && loading_->binarize ? loading_->binarize : preset.binarize),
      reduce_zero_label_(dataset.get_or("reduce_zero_label", preset.reduce_zero_label)),
      ignore_index_(dataset.get_or("ignore_index", kVoid, {0, kMaxValue})) {
  if (loading_ && loading_->reduce_zero_label.value_or(reduce_zero_label_) != reduce_zero_label_) {
    dataset.fail("reduce_zero_label",
                 fmt::format("is {}, and LoadAnnotations ({}) says {}\nSet it in the dataset, and "
                             "remove it from LoadAnnotations.",
                             reduce_zero_label_, loading_->where, !reduce_zero_label_));
  }
  if (binarize_ && reduce_zero_label_) {
    dataset.fail("reduce_zero_label",
                 "is true, which would ignore the background of masks that are binarized\nSet it "
                 "to false.");
  }
  const Options metainfo = dataset.section("metainfo");
  read_classes(metainfo, preset, trained);
  read_palette(metainfo, preset);
  read_label_map(dataset, preset);
  if (!trained.empty() && !class_names_.empty() && trained != class_names_)
    follow(metainfo, trained);
}

void MaskCoding::follow(const Options& metainfo, const Names& trained) {
  // The counts must match, or a value past this dataset's classes could pass for a trained class.
  if (trained.size() != class_names_.size()) {
    metainfo.fail("classes", fmt::format("differ from the training set's\nHere: {}\nTraining: {}",
                                         abridged(class_names_, 100), abridged(trained, 100)));
  }
  trained_labels_ = renumber_classes(class_names_, trained, metainfo.where("classes"));
  class_names_ = trained;
}

void MaskCoding::read_classes(const Options& metainfo, const Preset& preset, const Names& trained) {
  const Node* given = metainfo.take("classes");
  if (given && given->get_if<std::int64_t>() && preset.classes.empty()) {
    class_count_ = metainfo.get<std::int64_t>("classes", {1, kVoid});
    return;
  }
  class_names_ = read_names(metainfo, preset.classes);
  if (class_names_.empty()) {
    const bool follows =
        !trained.empty() && (preset.classes.empty() || is_among(trained, preset.classes));
    class_names_ = follows ? trained : preset.classes;
  }
  class_count_ = std::ssize(class_names_);
  for (const std::string& name : preset.classes) {
    const std::int64_t place = place_of(name, class_names_);
    renumbering_.push_back(place < class_count_ ? place : kVoid);
  }
}

void MaskCoding::read_palette(const Options& metainfo, const Preset& preset) {
  for (const auto& [colour, label] : preset.palette) colour_labels_[colour] = renumber(label);
  const auto palette = metainfo.find<std::vector<std::vector<std::int64_t>>>("palette", {0, 255});
  if (!palette || palette->empty()) return;
  const std::int64_t count = std::ssize(*palette);
  if (class_count_ == 0 && count <= kVoid) class_count_ = count;
  const bool of_all = count != class_count_ && count == std::ssize(preset.classes);
  if (count != class_count_ && !of_all) {
    metainfo.fail("palette", fmt::format("has {} colours for {} classes", count, class_count_));
  }
  colour_labels_.clear();
  for (std::int64_t i = 0; i < count; ++i) {
    const std::vector<std::int64_t>& colour = (*palette)[i];
    if (colour.size() != 3) metainfo.fail("palette", "must list colours as [red, green, blue]");
    colour_labels_.try_emplace(to_rgb(colour[0], colour[1], colour[2]),
                               of_all || i == ignore_index_ ? renumber(i) : i);
  }
}

void MaskCoding::read_label_map(const Options& dataset, const Preset& preset) {
  label_map_ = preset.label_map;
  const Options map = dataset.section("label_map");
  for (const std::string& key : map.keys()) {
    const auto label = map.get<std::int64_t>(key, {0, kVoid});
    const auto value = parse_number<std::int64_t>(key);
    if (const auto colour = parse_colour(key)) {
      colour_labels_[*colour] = renumber(label);
    } else if (value && *value >= 0 && *value <= kMaxValue) {
      label_map_[*value] = label;
    } else {
      map.fail(key, fmt::format("is neither a value from 0 to {} nor a colour such as '#e0e0c0'",
                                kMaxValue));
    }
  }
}

std::int64_t MaskCoding::renumber(std::int64_t label) const {
  if (label == ignore_index_) return kVoid;
  return label < std::ssize(renumbering_) ? renumbering_[label] : label;
}

std::int64_t MaskCoding::label_of(std::int64_t value) const {
  if (const auto entry = label_map_.find(value); entry != label_map_.end()) {
    return renumber(entry->second);
  }
  if (binarize_) {
    if (value == ignore_index_ && value != kVoid) return kVoid;
    return renumber(value >= *binarize_ ? 1 : 0);
  }
  if (!reduce_zero_label_ || value >= kVoid) return renumber(value);
  return value == 0 ? kVoid : renumber(value - 1);
}

bool MaskCoding::goes_by_colour(const StoredMask& mask) const {
  if (mask.kind != StoredMask::Kind::coloured || binarize_) return false;
  const auto is_known = [&](Rgb colour) { return colour_labels_.contains(colour); };
  return std::ranges::all_of(mask.colours, is_known) || !std::ranges::all_of(mask.colours, is_grey);
}

std::vector<Level> MaskCoding::tabulate(const StoredMask& mask) const {
  std::vector<Level> table(mask.most + 1);
  for (auto run = mask.values.begin(); run != mask.values.end();) {
    const auto end = std::find_if(run, mask.values.end(), [&](auto next) { return next != *run; });
    table[*run].pixels += end - run;
    run = end;
  }
  const bool by_colour = goes_by_colour(mask);
  const bool by_brightness = binarize_ || mask.kind == StoredMask::Kind::coloured;
  std::vector<Level> unknown;
  for (std::int64_t i = 0; i <= mask.most; ++i) {
    Level& level = table[i];
    if (level.pixels == 0) continue;
    level.is_colour = by_colour;
    if (!by_colour) {
      level.value = by_brightness ? mask.brightness(i) : i;
      level.label = label_of(level.value);
      continue;
    }
    level.value = mask.colours[i];
    if (const auto known = colour_labels_.find(mask.colours[i]); known != colour_labels_.end()) {
      level.label = known->second;
    } else {
      unknown.push_back(level);
    }
  }
  for (Level& level : table) {
    if (level.label < std::ssize(trained_labels_)) level.label = trained_labels_[level.label];
  }
  if (unknown.empty()) return table;
  std::ranges::stable_sort(unknown, std::greater(), &Level::pixels);
  throw InputError(
      "the mask has colours of no class: {}\nGive each class its colour in metainfo.palette of {}, "
      "and ignore any other colour there as in `label_map: {{'{}': {}}}`.",
      list_levels(unknown), dataset_place(), unknown.front().text(), kVoid);
}

std::vector<Level> MaskCoding::levels(const StoredMask& mask) const {
  return distinct_levels(tabulate(mask));
}

void MaskCoding::require_usable(const StoredMask& mask, const std::vector<Level>& levels) const {
  if (mask.is_lossy && !binarize_) {
    throw InputError(
        "the mask is a JPEG or another lossy file, whose values are not exact\nIf it has two "
        "classes, a threshold will do. {}\nOtherwise save the masks from their source as PNG.",
        advise_binarize(128));
  }
  if (std::ranges::any_of(levels, [](const Level& level) { return level.label > kVoid; })) {
    throw InputError(
        "the mask has 16 bits and holds {}, and labels end at {}\nGive the greater values their "
        "labels in a `label_map` of {}.\nIf it is a soft map of two classes, a threshold will do. "
        "{}",
        list_levels(levels), kVoid, dataset_place(), advise_binarize(128));
  }
}

at::Tensor MaskCoding::labels(const StoredMask& mask) const {
  const std::vector<Level> table = tabulate(mask);
  require_usable(mask, distinct_levels(table));
  at::Tensor labels = at::empty({mask.size.height, mask.size.width}, at::kByte);
  std::ranges::transform(mask.values, labels.data_ptr<std::uint8_t>(),
                         [levels = table.data()](std::uint16_t value) {
                           return static_cast<std::uint8_t>(levels[value].label);
                         });
  return labels;
}

std::string MaskCoding::advise_binarize(std::int64_t threshold) const {
  return fmt::format(
      "{} `binarize: {}` {} LoadAnnotations ({}){}.", binarize_ ? "Set" : "Add", threshold,
      binarize_ ? "in" : "to", loading_ ? loading_->where : where_,
      reduce_zero_label_ ? ", and turn reduce_zero_label off there and in " + dataset_place() : "");
}

std::string MaskCoding::dataset_place() const { return fmt::format("the dataset ({})", where_); }

}  // namespace keel::segmentation
