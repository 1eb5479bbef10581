// Datasets of image files: a folder for each class, or a list of paths and labels.

#include <algorithm>

#include "models/classification/labelled_images.h"
#include "models/classification/parts.h"
#include "models/vision/folders.h"
#include "models/vision/image.h"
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
    const auto extensions = options.get_or("extensions", image_extensions());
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
      scan_folders(options, folder, extensions, context.log);
    } else {
      set_items(options, read_list(folder), {});
    }
  }

 private:
  void scan_folders(const Options& options, const fs::path& folder,
                    const std::vector<std::string>& extensions, Log& log) {
    if (!fs::is_directory(folder)) {
      options.fail(
          {}, fmt::format("looks for class folders in '{}', which is not a folder\n"
                          "Set data_root and data_prefix. They are relative to where trainer runs.",
                          folder.string()));
    }
    std::vector<fs::directory_entry> folders = sorted_entries(folder);
    std::erase_if(folders, [](const auto& entry) { return !entry.is_directory(); });
    std::vector<std::string> found;
    found.reserve(folders.size());
    for (const fs::path& path : folders) found.push_back(printable(path.filename().string()));

    // Classes are matched by name, so a split that lacks one does not shift the others.
    const std::vector<std::string>& names = class_names().empty() ? found : class_names();
    std::map<std::string_view, std::int64_t> numbers;
    for (std::int64_t i = 0; i < std::ssize(names); ++i) numbers.emplace(names[i], i);
    std::vector<std::int64_t> labels;
    for (std::size_t i = 0; i < folders.size(); ++i) {
      if (!numbers.contains(found[i])) {
        throw InputError("{}: '{}' is not among the classes of {}\nClasses: {}\nFolders: {}",
                         folder.string(), found[i], class_names_source(), abridged(names, 40),
                         abridged(found, 40));
      }
      std::ranges::move(find_files(folders[i], extensions), std::back_inserter(paths_));
      if (paths_.size() == labels.size()) {
        log.warn("{} holds no images", folders[i].path().string());
      }
      labels.resize(paths_.size(), numbers[found[i]]);
    }
    if (labels.empty()) {
      options.fail({}, fmt::format("has no samples\nNothing matches {}, for the extensions {}.",
                                   (folder / "CLASS/*").string(), fmt::join(extensions, " ")));
    }
    std::erase_if(numbers,
                  [&](const auto& entry) { return std::ranges::count(found, entry.first) > 0; });
    if (!numbers.empty()) {
      log.warn("{} lacks some classes of {}\nClasses: {}\nFolders: {}", folder.string(),
               class_names_source(), abridged(names, 40), abridged(found, 40));
    }
    set_items(options, std::move(labels), std::move(found));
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

  std::string existing_image(const fs::path& folder, std::string name, std::int64_t line) const {
    std::error_code ignored;
    if (fs::exists(folder / name, ignored)) return folder / name;
    std::ranges::replace(name, '\\', '/');  // A list that was written on Windows.
    if (fs::exists(folder / name, ignored)) return folder / name;
    throw InputError(
        "{}:{}: {} does not exist\nPaths in the list are relative to data_root and data_prefix.",
        list_file_.string(), line, (folder / name).string());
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
