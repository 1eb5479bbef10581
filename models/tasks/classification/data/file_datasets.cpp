// Datasets of image files: a folder for each class, or a list of paths and labels.

#include <algorithm>

#include "models/image/image.h"
#include "models/image/image_files.h"
#include "models/tasks/classification/data/labelled_images.h"
#include "models/tasks/classification/parts.h"
#include "runtime/core/text.h"

namespace keel::classification {
namespace {

constexpr std::uintmax_t kMaxListFile = 4 * kGibibyte;
constexpr std::int64_t kMaxLabel = 10'000'000;

class FileDataset final : public LabelledImages {
 public:
  /// With `has_splits`, `split` names the image folder and `meta/SPLIT.txt`, as for ImageNet.
  FileDataset(const Options& options, const Context& context, bool has_splits)
      : LabelledImages(options, context) {
    options.supports_only("with_label", "true");
    extensions_ = options.get_or("extensions", extensions_);
    if (const auto file = options.get_or<std::string>("ann_file", ""); !file.empty()) {
      list_file_ = root() / expand_home(file);
    }
    fs::path folder = prefix();
    if (const auto split = has_splits ? options.get_or<std::string>("split", "") : "";
        !split.empty()) {
      if (folder == root() / "") folder /= split;
      const fs::path list = root() / "meta" / (split + ".txt");
      if (list_file_.empty() && fs::exists(list)) list_file_ = list;
    }
    options.finish();

    if (list_file_.empty()) {
      scan_folders(options, folder, context.log);
    } else {
      set_items(options, read_list(folder), {});
    }
  }

  Classes classes() const override {
    Classes own = LabelledImages::classes();
    // MMPreTrain numbers folders by their sorted names.
    own.toolbox_order = folder_names_;
    return own;
  }

 private:
  void add_images(const fs::path& folder) {
    for (std::string& file : find_files(folder)) {
      if (extensions_.empty() ? is_image_file(file) : has_ending(file, extensions_)) {
        paths_.push_back(std::move(file));
      } else {
        report({file, extensions_.empty() ? "file that is no image, left out"
                                          : "file whose suffix is not in `extensions`, left out"});
      }
    }
  }

  void scan_folders(const Options& options, const fs::path& folder, Log& log) {
    if (!fs::is_directory(folder)) {
      options.fail(
          {}, fmt::format("looks for class folders in '{}', which is not a folder\n"
                          "Set data_root and data_prefix. They are relative to where trainer runs.",
                          folder.string()));
    }
    std::vector<fs::directory_entry> folders = sorted_entries(folder);
    for (const fs::directory_entry& entry : folders) {
      if (entry.is_directory() || !is_image_file(entry.path())) continue;
      report({entry.path(), "image outside the classes' folders, left out"});
    }
    std::erase_if(folders, [](const auto& entry) { return !entry.is_directory(); });
    std::vector<std::string> found;
    found.reserve(folders.size());
    for (const fs::path& path : folders) found.push_back(printable(path.filename().string()));

    // Classes are matched by name, so a split that lacks one does not shift the others.
    const std::vector<std::string>& wanted = class_names().empty() ? found : class_names();
    const std::vector<std::int64_t> numbers = find_classes(found, wanted);
    std::vector<std::int64_t> labels;
    for (std::size_t i = 0; i < folders.size(); ++i) {
      if (numbers[i] == kAbsentClass) {
        throw InputError("{}: '{}' is not among the classes of {}\nClasses: {}\nFolders: {}",
                         folder.string(), found[i], class_names_source(), abridged(wanted, 40),
                         abridged(found, 40));
      }
      add_images(folders[i]);
      if (paths_.size() == labels.size()) {
        log.warn("{} holds no images", folders[i].path().string());
      }
      labels.resize(paths_.size(), numbers[i]);
    }
    if (labels.empty()) {
      options.fail(
          {}, fmt::format("has no samples\nNothing matches {}, for the extensions {}.",
                          (folder / "CLASS/*").string(),
                          fmt::join(extensions_.empty() ? image_extensions() : extensions_, " ")));
    }
    if (found.size() < wanted.size()) {
      log.warn("{} lacks some classes of {}\nClasses: {}\nFolders: {}", folder.string(),
               class_names_source(), abridged(wanted, 40), abridged(found, 40));
    }
    folder_names_ = wanted;
    std::ranges::sort(folder_names_);
    set_items(options, std::move(labels), wanted);
  }

  std::vector<std::int64_t> read_list(const fs::path& folder) {
    const std::string text = read_text_file(list_file_, kMaxListFile);
    std::vector<std::int64_t> labels;
    std::int64_t number = 0;
    for (const std::string_view raw : split(text, '\n')) {
      ++number;
      const std::string_view line = trim(raw);
      if (line.empty()) continue;
      const auto gap = line.find_last_of(" \t");
      const auto label = parse_number<std::int64_t>(line.substr(gap + 1));
      if (gap == std::string_view::npos || !label || *label < 0 || *label > kMaxLabel) {
        throw InputError("{}:{}: '{:.200}' is not a path, a space and a label from 0 to {}",
                         list_file_.string(), number, line, kMaxLabel);
      }
      paths_.push_back(existing_image(folder, std::string(trim(line.substr(0, gap))), number));
      lines_.push_back(number);
      labels.push_back(*label);
    }
    return labels;
  }

  std::string existing_image(const fs::path& folder, const std::string& name,
                             std::int64_t line) const {
    const fs::path path = locate_listed(folder, name);
    if (std::error_code absent; fs::exists(path, absent)) return path;
    throw InputError(
        "{}:{}: {} does not exist\nPaths in the list are relative to data_root and data_prefix.",
        list_file_.string(), line, path.string());
  }

  std::string item_name(std::int64_t item) const override { return paths_[item]; }

  std::string item_file(std::int64_t item) const override { return paths_[item]; }

  std::string label_source(std::int64_t item) const override {
    return lines_.empty() ? paths_[item] : fmt::format("{}:{}", list_file_.string(), lines_[item]);
  }

  void fill(std::int64_t item, Sample& sample) const override {
    sample.texts[kImagePath] = paths_[item];
  }

  fs::path list_file_;
  std::vector<std::string> extensions_;
  std::vector<std::string> folder_names_;
  std::vector<std::string> paths_;
  std::vector<std::int64_t> lines_;
};

}  // namespace

void register_file_datasets(Registry& registry) {
  for (const bool has_splits : {false, true}) {
    registry.add<Dataset>(has_splits ? "mmpretrain.ImageNet" : "mmpretrain.CustomDataset",
                          [=](const Options& options, const Dataset::Context& context) {
                            return std::make_unique<FileDataset>(options, context, has_splits);
                          });
  }
}

}  // namespace keel::classification
