#include "models/tasks/segmentation/data/mask_legend.h"

#include <algorithm>
#include <cmath>
#include <mutex>
#include <regex>
#include <set>

#include <ATen/Parallel.h>

#include "models/image/decode_mask.h"
#include "models/tasks/segmentation/fields.h"
#include "runtime/core/text.h"
#include "runtime/data/sweep.h"

namespace keel::segmentation {
namespace {

constexpr Rgb kAnyGrey = 0x010101;

bool is_a_grey(Rgb colour) { return colour == (colour & 255U) * kAnyGrey; }

struct Seen {
  /// Grey levels and the indices of palettes.
  std::set<std::int64_t> values;
  std::set<Rgb> colours;
  bool is_lossy = false;
  /// Of all pixels, those that are nearly black or nearly white.
  double pixels = 0;
  double extreme = 0;
};

Seen look_at(const std::vector<std::string>& masks, Log& log) {
  Seen seen;
  std::mutex adding;
  sweep(std::ssize(masks), "masks", at::get_num_threads(), log, [&](std::int64_t i) {
    const StoredMask mask =
        blame(masks[i], [&] { return decode_mask(read_file(masks[i], kGibibyte)); });
    std::vector<std::int64_t> counts(std::ranges::max(mask.values) + 1);
    for (const std::uint16_t value : mask.values) ++counts[value];
    const std::scoped_lock lock(adding);
    seen.is_lossy |= mask.is_lossy;
    for (std::int64_t value = 0; value < std::ssize(counts); ++value) {
      if (counts[value] == 0) continue;
      seen.pixels += static_cast<double>(counts[value]);
      if (std::abs(mask.brightness(value) - 128) > 120)
        seen.extreme += static_cast<double>(counts[value]);
      if (mask.kind != StoredMask::Kind::coloured || mask.is_lossy) {
        seen.values.insert(value);
      } else if (const Rgb colour = mask.colours[value]; is_a_grey(colour)) {
        seen.values.insert(colour & 255U);
      } else {
        seen.colours.insert(colour);
      }
    }
  });
  return seen;
}

struct NamedValue {
  std::string name;
  std::int64_t value;
  std::optional<Rgb> colour{};
};

std::vector<std::string> cells_of(const std::string& line) {
  static const std::regex cell(R"re( *(?:"((?:[^"]|"")*)"|([^,;\t]*)) *[,;\t]?)re");
  std::vector<std::string> cells;
  for (std::sregex_iterator match(line.begin(), line.end(), cell); match != std::sregex_iterator();
       ++match) {
    cells.emplace_back(
        trim(std::regex_replace(match->str(1), std::regex("\"\""), "\"") + match->str(2)));
  }
  return cells;
}

// Roboflow's table, with the columns "Pixel Value" and "Class".
std::vector<NamedValue> read_table_of_names(const fs::path& file) {
  constexpr std::size_t kLongestLine = 1000;
  std::ptrdiff_t values = 0;
  std::ptrdiff_t texts = 1;
  std::vector<NamedValue> names;
  for (const std::string& line : read_lines(file)) {
    if (line.size() > kLongestLine)
      throw InputError("{}: has a line of over {} bytes", file.string(), kLongestLine);
    std::vector<std::string> cells = cells_of(line);
    if (std::ranges::all_of(cells, &std::string::empty)) continue;
    const auto column_of = [&](const char* heading) {
      return std::ranges::find(cells, heading, lower_case) - cells.begin();
    };
    if (std::max(column_of("pixel value"), column_of("class")) < std::ssize(cells)) {
      std::tie(values, texts) = std::pair(column_of("pixel value"), column_of("class"));
      continue;
    }
    cells.resize(std::max(values, texts) + 1);
    const double value = parse_number<double>(cells[values]).value_or(-1);
    if (value >= 0 && value <= 65535 && value == std::floor(value) && !cells[texts].empty()) {
      names.push_back({cells[texts], std::lround(value)});
    } else if (!names.empty()) {
      throw InputError("{}: the line '{}' is not a pixel value and a class", file.string(), line);
    }
  }
  if (names.empty())
    throw InputError("{}: has no line with a pixel value and a class", file.string());
  return names;
}

// A name on each line, or CVAT's "name:r,g,b::".
std::vector<NamedValue> read_names(const fs::path& file) {
  if (lower_case(file.extension().string()) == ".csv") return read_table_of_names(file);
  static const std::regex coloured(
      R"((.{1,200}?) *: *(\d{1,3}), *(\d{1,3}), *(\d{1,3}) *(:.{0,200})?)");
  std::vector<NamedValue> names;
  for (const std::string& line : read_lines(file)) {
    if (std::smatch parts; std::regex_match(line, parts, coloured)) {
      const auto level = [&](int i) {
        return static_cast<std::uint32_t>(std::stoul(parts.str(i)));
      };
      names.push_back({parts.str(1), std::ssize(names), to_rgb(level(2), level(3), level(4))});
    } else if (!line.starts_with('#')) {
      names.push_back({line, std::ssize(names)});
    }
  }
  return names;
}

bool means_no_class(const std::string& name) {
  static const std::set<std::string> names{"ignore", "ignored", "unlabeled", "unlabelled", "void"};
  return names.contains(lower_case(name));
}

class LegendMaker {
 public:
  LegendMaker(const Seen& seen, std::vector<NamedValue> names, std::string source)
      : seen_(seen), names_(std::move(names)), source_(std::move(source)) {}

  MaskLegend make() {
    if (names_.empty()) name_by_values();
    const bool goes_by_colours = !seen_.colours.empty();
    for (const auto& [name, value, colour] : names_) {
      if (goes_by_colours && !colour) {
        throw InputError(
            "{}: gives no colours, and the masks are in colour\nWrite each line as "
            "name:red,green,blue.",
            source_);
      }
      const int label =
          means_no_class(name) ? static_cast<int>(kVoid) : static_cast<int>(legend_.classes.size());
      if (label != kVoid) legend_.classes.push_back(name);
      std::vector keys{goes_by_colours ? key_of(*colour) : std::to_string(value)};
      // A file with no colours but greys counts as grey.
      if (goes_by_colours && is_a_grey(*colour)) keys.push_back(std::to_string(*colour & 255U));
      for (const std::string& key : keys) {
        known_.insert(key);
        if (goes_by_colours || value != label) legend_.label_map[key] = label;
      }
    }
    for (const Rgb colour : seen_.colours) require_known(key_of(colour));
    for (const std::int64_t value : seen_.values) {
      if (value != kVoid || goes_by_colours) require_known(std::to_string(value));
    }
    return legend_;
  }

 private:
  static std::string key_of(Rgb colour) { return fmt::format("#{:06x}", colour); }

  void name_by_values() {
    const std::size_t count = seen_.values.size() + seen_.colours.size();
    if (count > kVoid || seen_.colours.size() > kVoid / 2) {
      throw InputError(
          "the masks have {} different values, so they seem to be smoothed or compressed\nSave "
          "them as PNG, with one value for each class.",
          count);
    }
    // Among a few levels that are far apart, white is one more class. Among labels, it marks what
    // to ignore.
    const auto white = seen_.values.find(kVoid);
    const bool ignores_white = white != seen_.values.end() && white != seen_.values.begin() &&
                               seen_.colours.empty() &&
                               *std::prev(white) < 2 * std::ssize(seen_.values);
    for (const std::int64_t value : seen_.values) {
      if (value != kVoid || !ignores_white)
        names_.push_back({fmt::format("value_{}", value), value, value * kAnyGrey});
    }
    for (const Rgb colour : seen_.colours)
      names_.push_back({fmt::format("colour_{:06x}", colour), 0, colour});
  }

  void require_known(const std::string& key) const {
    if (known_.contains(key)) return;
    throw InputError(
        "{}: names {} classes, and the masks also have the value {}\nAdd it there. A class that is "
        "named `void` is ignored.",
        source_, names_.size(), key);
  }

  const Seen& seen_;
  std::vector<NamedValue> names_;
  std::string source_;
  MaskLegend legend_;
  std::set<std::string> known_;
};

}  // namespace

MaskLegend make_legend(const std::vector<std::string>& masks, const DataFolder& folder, Log& log) {
  const Seen seen = look_at(masks, log);
  const std::vector<fs::path> files =
      folder.named({"classes.txt", "class_names.txt", "labelmap.txt", "_classes.csv"});
  const fs::path file = files.empty() ? "" : folder.root() / files.front();
  std::vector<NamedValue> names = files.empty() ? std::vector<NamedValue>() : read_names(file);

  const bool is_soft = seen.is_lossy || (seen.values.size() > 64 && seen.values.contains(kVoid) &&
                                         seen.extreme > 0.8 * seen.pixels);
  if (seen.colours.empty() && names.size() <= 2 &&
      (is_soft || seen.values == std::set<std::int64_t>{0, kVoid})) {
    MaskLegend legend{.classes = {"background", names.empty() ? "foreground" : names.back().name},
                      .binarizes = true};
    if (names.size() == 2) legend.classes[0] = names[0].name;
    return legend;
  }
  return LegendMaker(seen, std::move(names), file).make();
}

}  // namespace keel::segmentation
