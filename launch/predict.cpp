#include <algorithm>
#include <fstream>
#include <set>

#include "launch/commands.h"
#include "runtime/core/folders.h"
#include "runtime/core/text.h"

namespace keel {
namespace {

// No input is likely to have this ending, so none is overwritten.
constexpr std::string_view kPictureEnding = ".prediction.png";
constexpr std::string_view kLabelsEnding = ".labels.png";

Environment lend(const Registry& registry) {
  Environment environment;
  environment.registry = registry;
  environment.logger = [](LogLevel level, std::string_view message) {
    fmt::print(stderr, "{}{}\n", level >= LogLevel::warning ? "warning: " : "", message);
  };
  return environment;
}

bool is_result(const std::string& name) {
  return name.ends_with(kPictureEnding) || name.ends_with(kLabelsEnding);
}

void count_other_files(const fs::path& folder, const std::vector<std::string>& inputs) {
  const std::set<fs::path> taken(inputs.begin(), inputs.end());
  std::vector<std::string> others = find_files(folder);
  std::erase_if(others, [&](const fs::path& file) {
    return taken.contains(file) || taken.contains(file.parent_path()) || is_result(file);
  });
  if (others.empty()) return;
  fmt::print(stderr, "warning: {} files in {} are not of a kind that this model reads: {}\n",
             others.size(), printable(folder.string()), printable(abridged(others, 3)));
}

std::vector<std::string> expand_inputs(const std::vector<std::string>& given,
                                       const Predictor& predictor) {
  std::vector<std::string> all;
  for (const std::string& path : given) {
    if (!fs::exists(path)) throw InputError("{}: no such file or folder", path);
    std::vector<std::string> own{path};
    if (fs::is_directory(path)) {
      own = predictor.find_inputs(path);
      std::erase_if(own, is_result);
      count_other_files(path, own);
    }
    if (own.empty()) throw InputError("{}: has nothing that this model reads", path);
    all.insert(all.end(), own.begin(), own.end());
  }
  return all;
}

// A folder with predictions.jsonl, and each input's pictures.
class Results {
 public:
  explicit Results(const fs::path& folder)
      : folder_(folder), partial_(prepare(folder)), lines_(partial_) {}

  // Replaces the predictions.jsonl of an earlier command. If this command failed, the earlier lines
  // stay for the inputs that have no new line.
  void finish(bool has_failed) {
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

  // Returns the input's line in predictions.jsonl.
  std::string add(const std::string& input, const Prediction& prediction) {
    Json line = prediction.summary;
    line["input"] = input;
    inputs_.emplace(input);
    const std::string stem = unused_stem(input);
    const auto save = [&](const char* key, std::string_view ending, const std::string& png) {
      if (png.empty()) return;
      const fs::path file = folder_ / fmt::format("{}{}", stem, ending);
      OutputFile(file).write(png);
      line[key] = file.string();
    };
    save("picture", kPictureEnding, prediction.picture);
    save("label_image", kLabelsEnding, prediction.label_image);
    const std::string text = json_text(line) + "\n";
    lines_.write(text);
    return text;
  }

 private:
  static fs::path prepare(const fs::path& folder) {
    fs::create_directories(folder);
    return folder / "predictions.jsonl.partial";
  }

  // Inputs from different folders may have the same name.
  std::string unused_stem(const fs::path& input) {
    const std::string own = fs::weakly_canonical(input).stem().string().substr(0, 200);
    std::string stem = own;
    for (int number = 2; !stems_.insert(stem).second; ++number) {
      stem = fmt::format("{}-{}", own, number);
    }
    return stem;
  }

  fs::path folder_;
  fs::path partial_;
  OutputFile lines_;
  std::set<Json> inputs_;
  std::set<std::string> stems_;
};

}  // namespace

int predict(const Arguments& arguments, const Registry& registry) {
  const Predictor predictor(arguments.subject, lend(registry),
                            Config(arguments.overrides, arguments.config));
  const std::vector<std::string> inputs = expand_inputs(arguments.inputs, predictor);
  const fs::path folder = arguments.out.empty() ? "predictions" : arguments.out;
  Results results(folder);
  std::size_t failures = 0;
  for (const std::string& input : inputs) {
    try {
      fmt::print("{}", results.add(input, predictor.predict(input, arguments.prediction)));
      std::fflush(stdout);
    } catch (const InputError& error) {
      fmt::print(stderr, "error: {}\n", printable_message(error.what()));
      ++failures;
    }
  }
  results.finish(failures > 0);
  fmt::print(stderr, "The results for {} of {} inputs are in {}\n", inputs.size() - failures,
             inputs.size(), printable(folder.string()));
  return failures == 0 ? 0 : static_cast<int>(Fault::input);
}

}  // namespace keel
