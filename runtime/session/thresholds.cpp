#include "runtime/session/thresholds.h"

#include "runtime/checkpoint/store.h"
#include "runtime/config/json_reader.h"
#include "runtime/config/options.h"
#include "runtime/config/yaml_reader.h"
#include "runtime/core/classes.h"
#include "runtime/core/text.h"

namespace keel {
namespace {

fs::path file_of_validation(const fs::path& checkpoint) {
  if (!fs::is_directory(checkpoint)) {
    throw InputError(
        "--thresholds best needs a checkpoint of Keel's\nName a file of thresholds instead.");
  }
  const fs::path folder = fs::canonical(locate_checkpoint(checkpoint));
  fs::path file =
      thresholds_file(folder.parent_path().parent_path(), read_manifest(folder).at("step"));
  if (fs::exists(file)) return file;
  throw InputError(
      "--thresholds best: {} does not exist\nA validation of that checkpoint writes it, and so "
      "does "
      "`trainer test --checkpoint {}`.",
      file.string(), shell_quoted(checkpoint.string()));
}

}  // namespace

fs::path thresholds_file(const fs::path& work_dir, std::int64_t step) {
  return work_dir / "thresholds" / fmt::format("step_{:08}.json", step);
}

void write_thresholds(const fs::path& file, const Scalars& by_class) {
  std::vector<std::string> lines;
  for (const auto& [name, score] : by_class)
    lines.push_back(fmt::format("\n  {}: {}", json_text(name), score));
  fs::create_directories(file.parent_path());
  write_file_atomically(file, fmt::format("{{{}\n}}\n", fmt::join(lines, ",")));
}

std::vector<double> read_thresholds(const std::string& choice, const fs::path& checkpoint,
                                    const std::vector<std::string>& classes, double fallback) {
  const fs::path file = choice == "best" ? file_of_validation(checkpoint) : fs::path(choice);
  const std::string text = read_text_file(file, 8 * kMebibyte);
  const Origin origin(file.string());
  const Node tree = lower_case(file.extension().string()) == ".json"
                        ? parse_json_config(text, origin)
                        : parse_yaml_config(text, origin);
  if (!tree.get_if<Node::Map>()) {
    throw InputError("{}: must map the names of classes to scores, and is {}", file.string(),
                     describe(tree));
  }
  const Options options(tree);
  const std::vector<std::string> names = options.keys();
  std::vector<double> thresholds(classes.size(), fallback);
  for (std::size_t i = 0; const std::int64_t label : find_classes(names, classes)) {
    const std::string& name = names[i++];
    if (label == kAbsentClass)
      options.fail(name, "is none of the model's classes\n" + suggest(name, classes));
    thresholds[label] = options.get<double>(name, kFraction);
  }
  return thresholds;
}

}  // namespace keel
