#include "models/tasks/segmentation/data/mask_check.h"

#include <algorithm>
#include <map>
#include <set>
#include <span>

#include "models/tasks/segmentation/data/masked_images.h"
#include "runtime/core/text.h"
#include "runtime/data/sweep.h"

namespace keel::segmentation {
namespace {

// What reading one mask showed.
struct Reading {
  MaskRecord mask;
  std::vector<Level> levels{};
  /// Why the file cannot be read, or why it cannot label its image.
  std::string damage{};
  std::string refusal{};

  void take() {
    std::string* fault = &damage;
    try {
      const StoredMask stored = mask.read();
      fault = &refusal;
      levels = mask.usable_levels(stored);
      mask.require_size_of_image(stored);
    } catch (const InputError& error) {
      *fault = error.what();
    }
  }

  bool has(std::int64_t value) const {
    return std::ranges::any_of(
        levels, [&](const Level& level) { return !level.is_colour && level.value == value; });
  }
};

bool is_ignored(std::int64_t label, const LabelRules& rules) {
  return label == kVoid || label == rules.ignore_index;
}

bool is_outside(std::int64_t label, const LabelRules& rules) {
  return label >= rules.class_count && !is_ignored(label, rules);
}

std::string outside_message(std::string_view mask, std::int64_t label, const LabelRules& rules) {
  return fmt::format("{}: label {} is outside the {} classes (0..{}, ignore {})", mask, label,
                     rules.class_count, rules.class_count - 1, rules.ignore_index);
}

// Checks masks that share one coding, such as those of one dataset under a wrapper.
class Judge {
 public:
  Judge(std::span<const Reading> readings, const LabelRules& rules)
      : readings_(readings), rules_(rules), coding_(readings.front().mask.coding()) {
    for (const Reading& reading : readings) {
      for (const Level& level : reading.levels) {
        if (!level.is_colour) values_.insert(level.value);
        if (!is_ignored(level.label, rules)) labels_.insert(level.label);
      }
    }
  }

  /// The labels that occur and are not ignored.
  const std::set<std::int64_t>& labels() const { return labels_; }

  void refuse_outside_labels() const {
    const auto outside = [&](const Level& level) { return is_outside(level.label, rules_); };
    const auto [first, count] =
        find([&](const Reading& reading) { return std::ranges::any_of(reading.levels, outside); });
    if (!first) return;
    throw InputError("{}\n{}; {} of the {} masks have such labels.\n{}",
                     outside_message(first->mask.name(),
                                     std::ranges::find_if(first->levels, outside)->label, rules_),
                     describe(*first), count, readings_.size(), advise_on_outside_labels());
  }

  // 255 means "ignore", so white objects on black would leave only a background to learn.
  void refuse_white_foreground(bool is_training) const {
    if (values_ != std::set<std::int64_t>{0, kVoid}) return;
    if (coding_.binarize() || coding_.maps(kVoid) || (rules_.class_count > 2 && !is_training)) {
      return;
    }
    const Reading* first = find([](const Reading& reading) { return reading.has(kVoid); }).first;
    throw InputError(
        "{}: 255 means \"ignore\", so the foreground would vanish\n{}, and none of the {} masks "
        "has another value than 0 and 255.\n{}\nIf 255 does mark what to ignore, say so with "
        "`label_map: {{255: 255}}` in {}.",
        first->mask.name(), describe(*first), readings_.size(), coding_.advise_binarize(128),
        coding_.dataset_place());
  }

  // Refuses masks from two sources, some with a foreground of 1 and some of 255.
  void refuse_mixed_values(std::string_view key) const {
    if (values_ != std::set<std::int64_t>{0, 1, kVoid} || rules_.class_count > 2) return;
    if (coding_.binarize() == 1 || coding_.maps(1) || coding_.maps(kVoid)) return;
    if (find([](const Reading& reading) { return reading.has(1) && reading.has(kVoid); }).first) {
      return;
    }
    const auto ones = find([](const Reading& reading) { return reading.has(1); });
    const auto whites = find([](const Reading& reading) { return reading.has(kVoid); });
    throw InputError(
        "{}: {} masks hold 1, such as {}, and {} others hold 255, such as {}\nOnly one of the two "
        "counts as foreground, and a threshold would make both count. {}\nIf 255 does mark what to "
        "ignore, say so with `label_map: {{255: 255}}` in {}.",
        key, ones.second, ones.first->mask.name(), whites.second, whites.first->mask.name(),
        coding_.advise_binarize(1), coding_.dataset_place());
  }

  // Throws the error for masks in which at most one class is left.
  [[noreturn]] void refuse_as_useless(std::string_view key) const {
    const Reading& example = *std::ranges::max_element(
        readings_, {}, [](const Reading& reading) { return reading.levels.size(); });
    std::string advice =
        fmt::format("Check the files, and ignore_index, label_map and the classes of {}.",
                    coding_.dataset_place());
    if (coding_.binarize() && !values_.empty() && *values_.begin() < *values_.rbegin()) {
      advice = fmt::format("The threshold of {} does not part them. {}", *coding_.binarize(),
                           coding_.advise_binarize(midpoint()));
    } else if (coding_.reduces_zero_label() && values_.contains(0)) {
      advice = fmt::format("If 0 is a class, set `reduce_zero_label: false` in {}.",
                           coding_.dataset_place());
    }
    throw InputError(
        "{}: every pixel of every mask is {}\n{}: {}.\n{}", key,
        labels_.empty() ? "ignored" : fmt::format("of class {} or ignored", *labels_.begin()),
        example.mask.name(), describe(example), advice);
  }

 private:
  // The first reading that meets the condition, or null, and how many do.
  template <class Condition>
  std::pair<const Reading*, std::int64_t> find(const Condition& condition) const {
    const auto first = std::ranges::find_if(readings_, condition);
    return {first == readings_.end() ? nullptr : &*first,
            std::ranges::count_if(readings_, condition)};
  }

  std::string describe(const Reading& reading) const {
    constexpr std::size_t kFewLevels = 8;
    if (rules_.class_count <= 2 && reading.levels.size() > kFewLevels) {
      return fmt::format("The mask holds {} grey levels from {} to {}, like a soft saliency map",
                         reading.levels.size(), reading.levels.front().text(),
                         reading.levels.back().text());
    }
    return fmt::format("The mask holds the values {}", list_levels(reading.levels));
  }

  std::int64_t midpoint() const {
    return std::min((*values_.begin() + *values_.rbegin() + 1) / 2, kVoid);
  }

  std::string advise_on_outside_labels() const {
    const std::int64_t count = rules_.class_count;
    const std::int64_t greatest = *labels_.rbegin();
    const std::string dataset = coding_.dataset_place();
    if (greatest == count) {
      const std::string from_one =
          coding_.reduces_zero_label()
              ? ""
              : fmt::format("If the classes start at 1, add `reduce_zero_label: true` to {}.\n",
                            dataset);
      return fmt::format(
          "{0}If {1} marks what is unlabelled, add `ignore_index: {1}` to {2}.\nIf it is a class, "
          "set the heads' num_classes to {3}.",
          from_one, count, dataset, count + 1);
    }
    if (greatest < coding_.class_count() || values_.empty()) {
      return fmt::format("Set the heads' num_classes to {}, as many as {} has.",
                         coding_.class_count(), dataset);
    }
    // Labels that follow on from one another are classes, and not levels of brightness.
    const bool are_classes = greatest < 2 * std::ssize(labels_) && greatest < 128;
    if (count <= 2 && !are_classes) return coding_.advise_binarize(midpoint());
    if (std::ssize(values_) <= count) {
      std::vector<std::string> entries;
      entries.reserve(values_.size());
      for (const std::int64_t value : values_) {
        entries.push_back(fmt::format("{}: {}", value, entries.size()));
      }
      return fmt::format("If each value is a class, add `label_map: {{{}}}` to {}.",
                         fmt::join(entries, ", "), dataset);
    }
    return fmt::format(
        "The greatest label is {}. Set the heads' num_classes to {}, or give the values other "
        "labels in a `label_map` of {}, where 255 ignores one.",
        greatest, greatest + 1, dataset);
  }

  std::span<const Reading> readings_;
  LabelRules rules_;
  const MaskCoding& coding_;
  std::set<std::int64_t> values_;
  std::set<std::int64_t> labels_;
};

// Lists each mask once, grouped by dataset.
std::vector<Reading> list_masks(const Dataset& dataset, const DataCheck& check) {
  std::vector<const MaskedImages*> parts;
  std::set<std::pair<std::size_t, std::int64_t>> items;
  for (std::int64_t i = 0; i < dataset.size(); ++i) {
    const MaskRecord mask = mask_record(dataset.record(i));
    if (!mask.coding().loading()) {
      if (!check.is_training) continue;
      throw InputError("{}: loads no masks\nAdd LoadAnnotations to the pipeline of {}.", check.key,
                       mask.coding().dataset_place());
    }
    const std::size_t part = std::ranges::find(parts, mask.dataset) - parts.begin();
    if (part == parts.size()) parts.push_back(mask.dataset);
    items.emplace(part, mask.item);
  }
  std::vector<Reading> readings;
  readings.reserve(items.size());
  for (const auto& [part, item] : items) readings.push_back({{parts[part], item}});
  return readings;
}

// Drops the masks that cannot be read. In training, the data loader replaces those samples.
void drop_unreadable(std::vector<Reading>& readings, const DataCheck& check) {
  const auto is_refused = [](const Reading& reading) { return !reading.refusal.empty(); };
  if (const auto first = std::ranges::find_if(readings, is_refused); first != readings.end()) {
    throw InputError("{}\n{} of the {} masks cannot be used, and trainer check lists them.",
                     first->refusal, std::ranges::count_if(readings, is_refused), readings.size());
  }
  const auto is_damaged = [](const Reading& reading) { return !reading.damage.empty(); };
  const auto first = std::ranges::find_if(readings, is_damaged);
  if (first == readings.end()) return;
  const std::string finding = fmt::format(
      "{}: {} of its {} masks cannot be read\n{}\ntrainer check lists them all.", check.key,
      std::ranges::count_if(readings, is_damaged), readings.size(), first->damage);
  std::erase_if(readings, is_damaged);
  if (!check.is_training || readings.empty()) throw InputError("{}", finding);
  check.log.warn("{} They count against guards.bad_samples.budget.", finding);
}

void warn_of_absent_classes(const std::set<std::int64_t>& labels, const MaskCoding& coding,
                            const LabelRules& rules, const DataCheck& check) {
  const std::vector<std::string>& names = coding.class_names();
  std::vector<std::string> absent;
  for (std::int64_t label = 0; label < rules.class_count; ++label) {
    if (labels.contains(label) || is_ignored(label, rules) || label == coding.ignore_index()) {
      continue;
    }
    absent.push_back(label < std::ssize(names) ? fmt::format("{} ({})", label, trim(names[label]))
                                               : std::to_string(label));
  }
  if (absent.empty()) return;
  check.log.warn("{}: no mask has {} of the model's {} classes: {}", check.key, absent.size(),
                 rules.class_count, abridged(absent));
}

}  // namespace

void check_masks(const Dataset& dataset, const LabelRules& rules, const DataCheck& check) {
  if (!check.decode) return;
  std::vector<Reading> readings = list_masks(dataset, check);
  if (readings.empty()) return;
  check.log.info("{}: checking {} masks", check.key, readings.size());
  sweep(std::ssize(readings), "masks", check.threads, check.log,
        [&](std::int64_t number) { readings[number].take(); });
  drop_unreadable(readings, check);

  for (auto start = readings.begin(); start != readings.end();) {
    const auto end = std::find_if(start, readings.end(), [&](const Reading& reading) {
      return reading.mask.dataset != start->mask.dataset;
    });
    const Judge part({start, end}, rules);
    part.refuse_outside_labels();
    part.refuse_white_foreground(check.is_training);
    part.refuse_mixed_values(check.key);
    start = end;
  }
  // One class is enough for evaluation, but not for training.
  const Judge whole(readings, rules);
  const std::int64_t fewest = check.is_training ? std::min<std::int64_t>(rules.class_count, 2) : 1;
  if (std::ssize(whole.labels()) < fewest) whole.refuse_as_useless(check.key);
  if (check.is_training || whole.labels().size() == 1) {
    warn_of_absent_classes(whole.labels(), readings.front().mask.coding(), rules, check);
  }
}

void check_mask(const Sample& sample, const LabelRules& rules) {
  const at::Tensor* mask = sample.fields.find(kMask);
  if (!mask || rules.class_count >= kVoid) return;
  const at::Tensor dense = mask->contiguous();
  const std::span labels(dense.const_data_ptr<std::uint8_t>(), dense.numel());
  // The scan uses bytes and has no branch, so that the compiler vectorises it.
  const auto count = static_cast<std::uint8_t>(rules.class_count);
  const auto ignored = static_cast<std::uint8_t>(
      rules.ignore_index < 0 ? kVoid : std::min(rules.ignore_index, kVoid));
  std::uint8_t greatest = 0;
  for (const std::uint8_t label : labels) {
    greatest = std::max<std::uint8_t>(greatest, label == ignored || label == kVoid ? 0 : label);
  }
  if (greatest < count) return;
  const auto* record = std::any_cast<MaskRecord>(&sample.record);
  throw InputError(
      "{}\nEither the file has it, which trainer check would show with the fix, or a step of the "
      "pipeline pads with it.",
      outside_message(record ? record->name() : sample.name, greatest, rules));
}

}  // namespace keel::segmentation
