#include "launch/prediction_files.h"

#include <algorithm>
#include <fstream>

#include "runtime/core/folders.h"
#include "runtime/core/text.h"

namespace keel {
namespace {

// No input is likely to have one of these endings, so none is overwritten.
constexpr std::string_view kPictureEnding = ".prediction.png";
constexpr std::string_view kLabelsEnding = ".labels.png";
constexpr std::string_view kVideoEnding = ".prediction.mp4";

bool is_result(const std::string& name) {
  return name.ends_with(kPictureEnding) || name.ends_with(kLabelsEnding) ||
         name.ends_with(kVideoEnding);
}

void count_other_files(const fs::path& folder, const std::vector<std::string>& inputs, Log& log) {
  const std::set<fs::path> taken(inputs.begin(), inputs.end());
  std::vector<std::string> others = find_files(folder);
  std::erase_if(others, [&](const fs::path& file) {
    return taken.contains(file) || taken.contains(file.parent_path()) || is_result(file);
  });
  if (others.empty()) return;
  log.warn("{} files in {} are not of a kind that this model reads: {}", others.size(),
           folder.string(), abridged(others, 3));
}

fs::path partial_file_in(const fs::path& folder) {
  fs::create_directories(folder);
  return folder / "predictions.jsonl.partial";
}

}  // namespace

std::vector<std::string> expand_inputs(const std::vector<std::string>& given, const Task& task,
                                       Log& log) {
  std::vector<std::string> all;
  for (const std::string& path : given) {
    if (!fs::exists(path)) throw InputError("{}: no such file or folder", path);
    std::vector<std::string> own{path};
    if (fs::is_directory(path)) {
      own = task.find_inputs(path);
      std::erase_if(own, is_result);
      count_other_files(path, own, log);
    }
    if (own.empty()) throw InputError("{}: has nothing that this model reads", path);
    all.insert(all.end(), own.begin(), own.end());
  }
  return all;
}

fs::path common_root(const std::vector<std::string>& given) {
  fs::path root;
  for (const std::string& name : given) {
    const fs::path own = (fs::absolute(name) / (fs::is_directory(name) ? "." : ".."))
                             .lexically_normal()
                             .parent_path();
    if (root.empty()) root = own;
    while (*own.lexically_relative(root).begin() == "..") root = root.parent_path();
  }
  return root;
}

PredictionFiles::PredictionFiles(const fs::path& folder)
    : folder_(folder), partial_(partial_file_in(folder)), lines_(partial_) {}

Json PredictionFiles::add(const std::string& input, const Predicted& prediction) {
  Json line = prediction.summary;
  line["input"] = input;
  const std::string stem = unused_stem(input);
  const auto save = [&](const char* key, std::string_view ending, const std::string& png) {
    if (png.empty()) return;
    const fs::path file = folder_ / fmt::format("{}{}", stem, ending);
    OutputFile(file).write(png);
    line[key] = file.string();
  };
  save("picture", kPictureEnding, prediction.picture);
  save("label_image", kLabelsEnding, prediction.label_image);
  return line;
}

fs::path PredictionFiles::video_for(const std::string& input) {
  return folder_ / fmt::format("{}{}", unused_stem(input), kVideoEnding);
}

std::string PredictionFiles::write_line(const Json& line) {
  inputs_.insert(line.at("input"));
  std::string text = json_text(line) + "\n";
  lines_.write(text);
  return text;
}

void PredictionFiles::finish(bool has_failed) {
  const fs::path file = folder_ / "predictions.jsonl";
  if (inputs_.empty()) {
    fs::remove(partial_);
    return;
  }
  std::ifstream earlier(file);
  for (std::string text; has_failed && std::getline(earlier, text);) {
    const Json line = Json::parse(text, nullptr, /*allow_exceptions=*/false);
    if (!line.contains("input") || !inputs_.contains(line["input"])) lines_.write(text + "\n");
  }
  fs::rename(partial_, file);
}

// Inputs from different folders may have the same name.
std::string PredictionFiles::unused_stem(const fs::path& input) {
  const std::string own = fs::weakly_canonical(input).stem().string().substr(0, 200);
  std::string stem = own;
  for (int number = 2; !stems_.insert(stem).second; ++number)
    stem = fmt::format("{}-{}", own, number);
  return stem;
}

}  // namespace keel
