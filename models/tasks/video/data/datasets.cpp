#include <regex>

#include "models/clips/clip_dataset.h"
#include "models/clips/frame_store.h"
#include "models/clips/moving_shape.h"
#include "models/tasks/video/parts.h"
#include "runtime/core/files.h"
#include "runtime/core/text.h"
#include "runtime/data/dataset_options.h"

namespace keel::video {
namespace {

using clips::Clip;
using clips::FrameSource;

// A list with a line for each video: its name, which may have spaces, and then some numbers.
class ListedVideos : public clips::ClipDataset {
 protected:
  ListedVideos(const Options& options, const Context& context, std::string_view prefix_key)
      : ClipDataset(options, context),
        folder_(under_root(options.section("data_prefix").get_or<std::string>(prefix_key, ""))) {
    options.supports_only("multi_class", "false");
    options.supports_only("modality", "RGB");
    options.inapplicable({"num_classes"});
  }

  struct Line {
    std::string name;
    std::vector<std::int64_t> numbers;
  };

  // Sets the clips from the list, and returns its lines. The last of the `columns` is the label.
  std::vector<Line> read_list(const Options& options, const Context& context,
                              const std::vector<std::string>& columns,
                              const std::string& delimiters) {
    const fs::path path = under_root(options.get<std::string>("ann_file"));
    std::vector<Line> lines;
    std::vector<Clip> listed;
    const auto add = [&](const Line& line, const std::string& place) {
      const std::int64_t frames = columns.size() > 1 ? line.numbers.end()[-2] : 0;
      if (columns.size() > 1 && frames == 0) throw InputError("{}: the video has no frames", place);
      listed.push_back({folder_ / line.name, {line.numbers.back()}, frames, {}, place});
      lines.push_back(line);
    };
    const auto add_text = [&](std::string_view text, std::int64_t number) {
      const std::string place = fmt::format("{}:{}", path.string(), number);
      const std::optional<Line> line = split_line(text, columns.size(), delimiters);
      if (!line) {
        throw InputError("{}: must be a name and then its {}, not '{:.80}'", place,
                         fmt::join(columns, ", "), text);
      }
      add(*line, place);
    };
    if (path.extension() == ".json") {
      const Json entries = parse_json(read_text_file(path, kGibibyte), path.string());
      if (!entries.is_array()) throw InputError("{}: holds no list of videos", path.string());
      for (const Json& entry : entries) {
        const std::string place = fmt::format("{}[{}]", path.string(), lines.size());
        add(blame(place, [&] { return read_entry(entry, columns.size() > 1); }), place);
      }
    } else {
      for_each_line(path, add_text);
    }
    set_clips(options, context, std::move(listed), read_class_names(options.section("metainfo")));
    return lines;
  }

  const fs::path& folder() const { return folder_; }

 private:
  // An entry of a JSON list. One for frames has an `offset` or not, whatever `with_offset` says.
  static Line read_entry(const Json& entry, bool has_frames) {
    const auto number = [&](const std::string& pointer) {
      const Json::json_pointer place(pointer);
      if (!entry.contains(place) || !entry[place].is_number_unsigned() ||
          std::cmp_greater(entry[place].get<std::uint64_t>(), clips::kMaxFrames)) {
        throw InputError("needs a whole number from 0 to {} at {}", clips::kMaxFrames, pointer);
      }
      return entry[place].get<std::int64_t>();
    };
    const char* key = has_frames ? "frame_dir" : "filename";
    if (!entry.contains(key) || !entry[key].is_string())
      throw InputError("has no text under '{}'", key);
    Line line{entry[key].get<std::string>(), {}};
    if (has_frames && entry.contains("offset")) line.numbers.push_back(number("/offset"));
    if (has_frames) line.numbers.push_back(number("/total_frames"));
    line.numbers.push_back(number("/label/0"));
    if (entry["label"].size() > 1) throw InputError("has several labels, and Keel trains on one");
    return line;
  }

  static std::optional<Line> split_line(std::string_view text, std::size_t count,
                                        const std::string& delimiters) {
    std::vector<std::int64_t> numbers(count);
    while (count-- > 0) {
      const std::size_t cut = text.find_last_of(delimiters);
      const auto number = parse_number<std::int64_t>(trim(text.substr(cut + 1)));
      if (cut == std::string_view::npos || !number || *number < 0 || *number > clips::kMaxFrames) {
        return std::nullopt;
      }
      numbers[count] = *number;
      text = trim(text.substr(0, cut));
    }
    std::string name(text);
    std::ranges::replace(name, '\\', '/');
    return Line{name, numbers};
  }

  fs::path folder_;
};

class VideoDataset final : public ListedVideos {
 public:
  VideoDataset(const Options& options, const Context& context)
      : ListedVideos(options, context, "video") {
    options.supports_only("start_index", "0");
    const auto delimiter = options.get_or<std::string>("delimiter", " ");
    if (delimiter.size() != 1) options.fail("delimiter", "must be one character of ASCII");
    read_list(options, context, {"label"}, delimiter + "\t");
  }

 private:
  std::string file_of(std::int64_t number) const override {
    const std::string& name = listed(number).name;
    return fs::path(name).has_extension() ? name : name + ".mp4";  // As upstream.
  }

  std::unique_ptr<FrameSource> open(std::int64_t number, Sample& /*sample*/) const override {
    return clips::open_video(file_of(number));
  }
};

// A folder of images for each video. The folders may be in a zip archive.
class RawframeDataset final : public ListedVideos {
 public:
  RawframeDataset(const Options& options, const Context& context)
      : ListedVideos(options, context, "img"),
        store_(clips::FrameStore::open(folder())),
        first_(options.get_or<std::int64_t>("start_index", 1, kCountOrZero)),
        pattern_(options.get_or<std::string>("filename_tmpl", "img_{:05}.jpg")) {
    if (pattern_.size() > 255 ||
        !std::regex_match(pattern_, std::regex(R"([^{}]*\{(:0?\d?d?)?\}[^{}]*)"))) {
      options.fail("filename_tmpl", "must have one place for the number, as in img_{:05}.jpg");
    }
    std::vector<std::string> columns{"count of frames", "label"};
    if (options.get_or("with_offset", false)) columns.insert(columns.begin(), "offset");
    lines_ = read_list(options, context, columns, " \t");
    check_numbering(options);
  }

 private:
  // Wrongly numbered frames would otherwise show only in a rare clip that reaches its video's end.
  void check_numbering(const Options& options) const {
    const std::int64_t count = listed(0).frames;
    const auto has = [&](std::int64_t frame) { return store_->has(frame_name(0, frame)); };
    const bool starts_earlier = first_ > 0 && has(-1) && !has(count - 1);
    const bool starts_later = !has(0) && has(1) && has(count);
    if (!starts_earlier && !starts_later) return;
    const std::int64_t start = first_ + (starts_later ? 1 : -1);
    options.fail("start_index",
                 fmt::format("is {0}, and the frames of {1} are numbered from {2}\nSet it to {2}.",
                             first_, listed(0).name, start));
  }
  std::string frame_name(std::int64_t number, std::int64_t frame) const {
    const Line& line = lines_[number];
    const std::int64_t start = first_ + (line.numbers.size() > 2 ? line.numbers.front() : 0);
    return (fs::path(line.name) / fmt::format(fmt::runtime(pattern_), start + frame))
        .lexically_normal();
  }

  std::string file_of(std::int64_t number) const override {
    return store_->file_of(frame_name(number, 0));
  }

  std::unique_ptr<FrameSource> open(std::int64_t number, Sample& /*sample*/) const override {
    return store_->frames(listed(number).frames,
                          [this, number](std::int64_t frame) { return frame_name(number, frame); });
  }

  std::unique_ptr<clips::FrameStore> store_;
  std::int64_t first_;
  std::string pattern_;
  std::vector<Line> lines_;
};

// A shape that moves one of four ways, which no single frame tells.
class GeneratedActions final : public clips::ClipDataset {
 public:
  GeneratedActions(const Options& options, const Context& context)
      : ClipDataset(options, context),
        side_(options.get_or<std::int64_t>("image_size", 32, {16, 1024})) {
    const auto frames = options.get_or<std::int64_t>("frames", 12, {2, 1e4});
    const auto seed = options.get_or<std::int64_t>("seed", 0, kNonNegative);
    std::vector<Clip> all(options.get<std::int64_t>("size", {1, 1e7}));
    for (std::int64_t item = 0; Clip& clip : all) {
      const std::string name = fmt::format("actions-{}[{}]", seed, item);
      clip = {name, {item++ % std::ssize(clips::move_names())}, frames, {}, name};
    }
    set_clips(options, context, std::move(all), clips::move_names());
  }

 private:
  std::unique_ptr<FrameSource> open(std::int64_t number, Sample& /*sample*/) const override {
    const Clip& clip = listed(number);
    return clips::move_shape(clip.labels, clip.frames, side_, RandomKey().fold(clip.name)).frames;
  }

  std::int64_t side_;
};

}  // namespace

void register_datasets(Registry& registry) {
  registry.add<Dataset, VideoDataset>("mmaction.VideoDataset");
  registry.add<Dataset, RawframeDataset>("mmaction.RawframeDataset");
  registry.add<Dataset, GeneratedActions>("GeneratedActions");
}

}  // namespace keel::video
