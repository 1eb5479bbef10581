#include "models/tasks/detection3d/data/kitti_files.h"

#include <cmath>
#include <cstring>
#include <numeric>

#include <ATen/ATen.h>

#include "models/tasks/detection3d/data/cloud_layout.h"
#include "runtime/core/text.h"

namespace keel::detection3d {
namespace {

// A scan of KITTI has 2 MiB.
constexpr std::uintmax_t kMaxCloudFile = kGibibyte;

constexpr std::array kColumns{&Label::truncated, &Label::occluded, &Label::alpha,  &Label::left,
                              &Label::top,       &Label::right,    &Label::bottom, &Label::height,
                              &Label::width,     &Label::length,   &Label::x,      &Label::y,
                              &Label::z,         &Label::rotation, &Label::score};

std::vector<std::string_view> words_of(std::string_view line) {
  constexpr std::string_view kBlank = " \t";
  std::vector<std::string_view> words;
  for (auto start = line.find_first_not_of(kBlank); start != std::string_view::npos;) {
    const auto end = line.find_first_of(kBlank, start);
    words.push_back(line.substr(start, end - start));
    start = line.find_first_not_of(kBlank, end);
  }
  return words;
}

std::vector<double> numbers_in(std::span<const std::string_view> words) {
  std::vector<double> numbers;
  for (const std::string_view word : words) {
    const auto number = parse_number<double>(word.substr(word.starts_with('+') ? 1 : 0));
    if (!number || !std::isfinite(static_cast<float>(*number))) {
      throw InputError("'{:.40}' is not a finite number", word);
    }
    numbers.push_back(*number);
  }
  return numbers;
}

// Calls `visit` with the words of each line, and puts the line's place in front of its errors.
void for_each_row(const fs::path& path, const auto& visit) {
  for_each_line(path, [&](std::string_view line, std::int64_t number) {
    const std::vector<std::string_view> words = words_of(line);
    blame(fmt::format("{}:{}", path.string(), number), [&] { visit(std::span(words)); });
  });
}

}  // namespace

std::vector<Label> read_labels(const fs::path& path, bool needs_scores) {
  std::vector<Label> labels;
  for_each_row(path, [&](std::span<const std::string_view> words) {
    if (words.size() != 16 && (needs_scores || words.size() != 15)) {
      throw InputError(
          "has {} columns, not {}\nThey are a class, truncation, occlusion, alpha, left, top, "
          "right, bottom, height, width, length, x, y, z, rotation, and in results a score.",
          words.size(), needs_scores ? 16 : 15);
    }
    if (labels.size() == kMaxLabels)
      throw InputError("is past the limit of {} objects", kMaxLabels);
    Label& label = labels.emplace_back(Label{printable(words[0])});
    if (lower_case(label.name) == lower_case(kDontCare)) label.name = kDontCare;
    for (std::size_t i = 0; const double number : numbers_in(words.subspan(1))) {
      label.*kColumns.at(i++) = number;
    }
  });
  return labels;
}

std::string format_results(std::span<const Label> detections) {
  std::string text;
  for (const Label& label : detections) {
    text += label.name + " -1 -1";
    for (const auto column : std::span(kColumns).subspan(2)) {
      text += fmt::format(" {:.{}f}", label.*column, column == &Label::score ? 6 : 4);
    }
    text += "\n";
  }
  return text;
}

void read_calibration(const fs::path& path, Frame& frame) {
  const Named<std::size_t> wanted{{"P2", 12}, {"R0_rect", 9}, {"Tr_velo_to_cam", 12}};
  Fields matrices;
  for_each_row(path, [&](std::span<const std::string_view> words) {
    const std::string_view name = words[0].substr(0, words[0].find(':'));
    const std::size_t* count = wanted.find(name);
    if (!count) return;
    if (words.size() - 1 != *count) {
      throw InputError("{} has {} numbers, not {}", name, words.size() - 1, *count);
    }
    matrices[name] = at::tensor(numbers_in(words.subspan(1))).view({3, -1});
  });
  blame(path.string(), [&] {
    for (const std::string& name : wanted.names()) {
      if (!matrices.contains(name)) throw InputError("has no line for {}", name);
    }
    frame.calibrate(matrices.at("R0_rect").mm(matrices.at("Tr_velo_to_cam")), matrices.at("P2"));
  });
}

std::vector<double> read_ground(const fs::path& path) {
  std::vector<double> plane;
  for_each_row(path, [&](std::span<const std::string_view> words) {
    const std::string first = lower_case(words[0]);
    if (first.starts_with('#') || first == "width" || first == "height") return;
    if (words.size() != 4 || !plane.empty())
      throw InputError("a plane is one line of four numbers");
    plane = numbers_in(words);
  });
  if (plane.empty()) throw InputError("{}: has no plane", path.string());
  return plane;
}

std::vector<std::string> read_frame_ids(const fs::path& path) {
  std::vector<std::string> ids;
  for_each_row(path, [&](std::span<const std::string_view> words) {
    if (words.size() > 1 || words[0].find('/') != std::string_view::npos) {
      throw InputError("must be the id of one frame, such as 000008");
    }
    ids.emplace_back(words[0]);
  });
  return ids;
}

at::Tensor read_cloud(const fs::path& path, std::int64_t width) {
  const std::string bytes = read_file(path, kMaxCloudFile);
  blame(path.string(), [&] { check_cloud_layout(bytes, width); });
  const std::size_t point_bytes = width * sizeof(float);
  if (bytes.size() % point_bytes != 0) {
    throw InputError(
        "{}: its {} bytes are no whole number of points of {} float32 values\n"
        "The file is cut short, or load_dim in LoadPointsFromFile is wrong.",
        path.string(), bytes.size(), width);
  }
  at::Tensor points = at::empty({static_cast<std::int64_t>(bytes.size() / point_bytes), width});
  if (!bytes.empty()) std::memcpy(points.data_ptr(), bytes.data(), bytes.size());
  return points;
}

PointColumns::PointColumns(const Options& options)
    : width_(options.get_or<std::int64_t>("load_dim", 6, {3, 64})) {
  auto used = options.one_or_many<std::int64_t>("use_dim", {3}, {0, 64});
  if (used.size() == 1) {
    used.resize(used[0]);
    std::iota(used.begin(), used.end(), 0);
  }
  if (used.size() < 3 || std::ranges::max(used) >= width_) {
    options.fail("use_dim",
                 fmt::format("must count or list at least 3 of load_dim's {} values", width_));
  }
  used_ = at::tensor(used);
}

at::Tensor PointColumns::read(const fs::path& path) const {
  return read_cloud(path, width_).index_select(1, used_);
}

}  // namespace keel::detection3d
