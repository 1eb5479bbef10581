// Detections as COCO's results, and as labels for people to correct.
#include <algorithm>
#include <cmath>
#include <map>

#include "models/image/opencv.h"
#include "models/tasks/detection/data/coco_files.h"
#include "models/tasks/detection/results/found.h"
#include "runtime/core/text.h"

namespace keel::detection {
namespace {

Size original_size(const Sample& sample) {
  const auto sides = sample.fields.at(kOriginalSize).accessor<std::int64_t, 1>();
  return {sides[0], sides[1]};
}

Json id_to_json(const Id& id) {
  return std::visit([](const auto& value) { return Json(value); }, id);
}

// Annotation tools refuse a box that reaches past its image.
std::vector<Found> labels_in(const Sample& sample, const Fields& prediction,
                             const Showing& showing) {
  std::vector<Found> all = found_in(prediction, showing);
  for (Found& found : all) found.box = found.box.clipped(original_size(sample));
  std::erase_if(
      all, [](const Found& found) { return std::min(found.box.width(), found.box.height()) < 1; });
  return all;
}

// The outlines of its pieces, the largest first, or else its box.
Outlines outlines_of(const Found& found) {
  Outlines outlines = trace_pieces(*found.mask);
  const auto [left, top, right, bottom] = found.box;
  if (outlines.empty())
    outlines.push_back({{left, top}, {right, top}, {right, bottom}, {left, bottom}});
  return outlines;
}

void refuse_to_replace(const fs::path& path, const ResultRequest& request) {
  if (request.replaces || !fs::exists(path)) return;
  throw InputError(
      "{}: exists, and may hold labels that were corrected\nChoose another --out, or replace it "
      "with --force.",
      path.string());
}

// A JSON list that is written as it grows, and gets its name when it is whole.
class GrowingList {
 public:
  GrowingList(const fs::path& path, std::string_view start)
      : path_(path), partial_(path.string() + ".partial"), file_(partial_) {
    file_.write(fmt::format("{}[", start));
  }

  void add(const Json& entry) { pending_ += (count_++ == 0 ? "\n" : ",\n") + json_text(entry); }
  void flush() { file_.write(std::exchange(pending_, {})); }
  std::int64_t count() const { return count_; }

  fs::path finish(std::string_view end) {
    file_.write(fmt::format("{}\n]{}\n", pending_, end));
    fs::rename(partial_, path_);
    return path_;
  }

 private:
  fs::path path_;
  fs::path partial_;
  OutputFile file_;
  std::string pending_;
  std::int64_t count_ = 0;
};

class CocoResults final : public ResultWriter {
 public:
  CocoResults(const ResultRequest& request, const std::vector<std::string>& class_names)
      : source_(request.annotations) {
    const CocoFile file(source_);
    for (const CocoFile::Image& image : file.images) {
      const fs::path name = locate_listed({}, image.file_name);
      images_.emplace(name.filename(), std::pair(name, image.id));
    }
    const std::vector<std::string> theirs = file.category_names();
    const std::vector<std::optional<Id>> ids = file.category_ids(theirs);
    for (const std::int64_t place : find_classes(class_names, theirs)) {
      category_ids_.push_back(place == kAbsentClass ? std::nullopt : ids[place]);
    }
    if (std::ranges::all_of(category_ids_, std::logical_not())) {
      throw InputError("{}: has none of the model's classes\nThe model: {}\nThis file: {}",
                       source_.string(), abridged(class_names), abridged(theirs));
    }
    list_.emplace(request.folder / "results.json", "");
  }

  // A score needs the faint detections too.
  void add(const Sample& sample, const Fields& prediction, const Showing& /*showing*/) override {
    const Id& image = id_of(sample.name);
    for (const auto& [box, label, score, mask] : found_in(prediction, {.min_score = 0})) {
      if (!category_ids_.at(label)) continue;
      Json entry{{"image_id", id_to_json(image)},
                 {"category_id", id_to_json(*category_ids_[label])},
                 {"bbox", {box.left, box.top, box.width(), box.height()}},
                 {"score", score}};
      if (mask) entry["segmentation"] = encoded_mask(*mask, original_size(sample));
      list_->add(entry);
    }
    list_->flush();
  }

  fs::path finish() override { return list_->finish(""); }

 private:
  const Id& id_of(const fs::path& input) const {
    const auto [first, last] = images_.equal_range(input.filename());
    if (first != last && std::next(first) == last) return first->second.second;
    const std::string whole = fs::absolute(input).lexically_normal();
    const auto own = std::find_if(first, last, [&](const auto& entry) {
      return whole.ends_with("/" + entry.second.first.relative_path().string());
    });
    if (own != last) return own->second.second;
    throw InputError("{}: is not among the images of {}, so it has no id", input.string(),
                     source_.string());
  }

  fs::path source_;
  std::multimap<fs::path, std::pair<fs::path, Id>> images_;
  std::vector<std::optional<Id>> category_ids_;
  std::optional<GrowingList> list_;
};

class LabelWriter : public ResultWriter {
 protected:
  LabelWriter(ResultRequest request, std::vector<std::string> class_names)
      : request_(std::move(request)), class_names_(std::move(class_names)) {}

  const ResultRequest& request() const { return request_; }
  const std::vector<std::string>& class_names() const { return class_names_; }
  fs::path name_of(const Sample& sample) const {
    return fs::absolute(sample.name).lexically_normal().lexically_relative(request_.root);
  }

 private:
  ResultRequest request_;
  std::vector<std::string> class_names_;
};

class CocoLabels final : public LabelWriter {
 public:
  CocoLabels(const ResultRequest& asked, std::vector<std::string> names)
      : LabelWriter(asked, std::move(names)) {
    const fs::path path = asked.folder / "annotations.json";
    refuse_to_replace(path, asked);
    annotations_.emplace(
        path, R"({"info": {"description": "Labels that a model predicted"}, "annotations": )");
  }

  void add(const Sample& sample, const Fields& prediction, const Showing& showing) override {
    const auto [height, width] = original_size(sample);
    const std::size_t image = images_.size() + 1;
    images_.push_back(json_text({{"id", image},
                                 {"file_name", name_of(sample).string()},
                                 {"width", width},
                                 {"height", height}}));
    for (const Found& found : labels_in(sample, prediction, showing)) {
      const auto rounded = [](double value) { return std::floor(value * 100) / 100; };
      const Corners& box = found.box;
      Json entry{
          {"id", annotations_->count() + 1},
          {"image_id", image},
          {"category_id", found.label + 1},
          {"bbox",
           {rounded(box.left), rounded(box.top), rounded(box.width()), rounded(box.height())}},
          {"area", found.mask ? static_cast<double>(found.mask->area())
                              : rounded(box.width() * box.height())},
          {"iscrowd", 0},
          {"segmentation", Json::array()}};
      for (const Outline& outline : found.mask ? outlines_of(found) : Outlines()) {
        Json& numbers = entry["segmentation"].emplace_back();
        for (const auto [x, y] : outline) {
          numbers.push_back(rounded(x));
          numbers.push_back(rounded(y));
        }
      }
      annotations_->add(entry);
    }
    annotations_->flush();
  }

  fs::path finish() override {
    Json categories = Json::array();
    for (const std::string& name : class_names())
      categories.push_back({{"id", categories.size() + 1}, {"name", name}});
    return annotations_->finish(fmt::format(",\n\"categories\": {},\n\"images\": [\n{}\n]}}",
                                            json_text(categories), fmt::join(images_, ",\n")));
  }

 private:
  std::optional<GrowingList> annotations_;
  std::vector<std::string> images_;
};

class YoloLabels final : public LabelWriter {
 public:
  YoloLabels(const ResultRequest& asked, std::vector<std::string> names)
      : LabelWriter(asked, std::move(names)) {
    for (const char* name : {"labels", "classes.txt"})
      refuse_to_replace(asked.folder / name, asked);
  }

  void add(const Sample& sample, const Fields& prediction, const Showing& showing) override {
    const fs::path file = request().folder / "labels" / name_of(sample).replace_extension(".txt");
    if (const std::string& owner = owners_.try_emplace(file, sample.name).first->second;
        owner != sample.name) {
      throw InputError("{}: its labels would be in {}, as those of {} are\nRename one of them.",
                       sample.name, file.string(), owner);
    }
    const Size size = original_size(sample);
    std::string text;
    for (const Found& found : labels_in(sample, prediction, showing)) {
      const Corners& box = found.box;
      const Outline centre_and_size{{(box.left + box.right) / 2, (box.top + box.bottom) / 2},
                                    {box.width(), box.height()}};
      text += std::to_string(found.label);
      for (const auto [x, y] : found.mask ? Outline(outlines_of(found).front()) : centre_and_size) {
        text += fmt::format(" {:.6f} {:.6f}", x / static_cast<double>(size.width),
                            y / static_cast<double>(size.height));
      }
      text += '\n';
    }
    fs::create_directories(file.parent_path());
    OutputFile(file).write(text);
  }

  fs::path finish() override {
    write_file_atomically(request().folder / "classes.txt",
                          fmt::format("{}\n", fmt::join(class_names(), "\n")));
    return request().folder / "labels";
  }

 private:
  std::map<fs::path, std::string> owners_;
};

}  // namespace

std::unique_ptr<ResultWriter> open_result_writer(const ResultRequest& request,
                                                 std::vector<std::string> class_names) {
  using Format = ResultRequest::Format;
  if (request.format == Format::coco_results)
    return std::make_unique<CocoResults>(request, class_names);
  if (request.format == Format::coco_labels)
    return std::make_unique<CocoLabels>(request, std::move(class_names));
  return std::make_unique<YoloLabels>(request, std::move(class_names));
}

}  // namespace keel::detection
