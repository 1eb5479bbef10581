#include "models/tasks/segmentation/data/mask_files.h"

#include <algorithm>
#include <optional>
#include <set>

#include "models/image/image_files.h"
#include "runtime/core/text.h"
#include "runtime/core/unicode.h"

namespace keel::segmentation {
namespace {

constexpr std::uintmax_t kMaxListFile = kGibibyte;
constexpr std::size_t kMaxListLine = 8192;
constexpr std::string_view kSeparators = " \t,;\"";

bool is_file(const fs::path& path) {
  std::error_code unreachable;
  return fs::is_regular_file(path, unreachable);
}

// `image` is relative to the folder of images.
FilePair pair_of(const std::string& image, const Layout& layout) {
  const std::string name = has_ending(image, {layout.image_suffix})
                               ? image.substr(0, image.size() - layout.image_suffix.size())
                               : fs::path(image).replace_extension().string();
  FilePair pair{layout.images / image, layout.masks / (name + layout.mask_suffix)};
  if (is_file(pair.mask)) return pair;
  // Whatever wrote A.JPG may have written A.PNG.
  const std::string extension = to_upper(fs::path(pair.mask).extension().string());
  if (const fs::path other = fs::path(pair.mask).replace_extension(extension); is_file(other)) {
    pair.mask = other;
  }
  return pair;
}

std::string_view strip_separators(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(kSeparators), text.size()));
  return text.substr(0, text.find_last_not_of(kSeparators) + 1);
}

class ListReader {
 public:
  explicit ListReader(const Layout& layout) : layout_(layout) {}

  // The files of one line of the list, or nothing if there is no such image.
  std::optional<FilePair> read(std::string line) const {
    if (auto pair = read_as_written(line)) return pair;
    std::ranges::replace(line, '\\', '/');  // A list that was written on Windows.
    return read_as_written(line);
  }

  // Where the image of that line was expected.
  fs::path expected_image(const std::string& line) const {
    const std::size_t end = end_of_first_path(line);
    return layout_.images / (end < line.size() ? line.substr(0, end) : line + layout_.image_suffix);
  }

 private:
  std::optional<FilePair> read_as_written(const std::string& line) const {
    for (const std::string& image : {line + layout_.image_suffix, line}) {
      if (lower_case(image).ends_with(lower_case(layout_.image_suffix)) &&
          is_file(layout_.images / image)) {
        return pair_of(image, layout_);
      }
    }
    const std::size_t end = end_of_first_path(line);
    if (end == line.size())
      return layout_.takes_any_format ? find_other_format(line) : std::nullopt;
    FilePair pair{locate(layout_.images, line.substr(0, end)),
                  locate(layout_.masks, strip_separators(std::string_view(line).substr(end)))};
    return is_file(pair.image) ? std::optional(pair) : std::nullopt;
  }

  std::optional<FilePair> find_other_format(const std::string& name) const {
    for (const std::string& extension : extensions_) {
      for (const std::string& image : {name, name + extension, name + to_upper(extension)}) {
        if (!is_file(layout_.images / image)) continue;
        if (FilePair pair = pair_of(image, layout_); pair.mask != pair.image) return pair;
      }
    }
    return std::nullopt;
  }

  // Paths may contain spaces and commas, so the first path ends at a separator that follows an
  // image's extension.
  std::size_t end_of_first_path(const std::string& line) const {
    const std::string lower = lower_case(line);
    for (std::size_t end = 0; end < line.size(); ++end) {
      const auto ends_here = [&](const std::string& extension) {
        return std::string_view(lower).substr(0, end).ends_with(extension);
      };
      if (kSeparators.find(line[end]) != std::string_view::npos &&
          std::ranges::any_of(extensions_, ends_here)) {
        return end;
      }
    }
    return line.size();
  }

  // Lists from DeepLab start each path with a slash, which stands for the root.
  fs::path locate(const fs::path& folder, const fs::path& path) const {
    for (fs::path place : {folder / path, layout_.root / path.relative_path()}) {
      if (is_file(place)) return place;
    }
    return folder / path;
  }

  const Layout& layout_;
  std::vector<std::string> extensions_ = image_extensions();
};

}  // namespace

std::vector<FilePair> scan_for_pairs(const Layout& layout, std::vector<DataProblem>& problems) {
  const fs::path folder = layout.images.empty() ? "." : layout.images;
  const std::size_t start = (folder / "").string().size();
  std::vector<FilePair> pairs;
  std::vector<FilePair> others;
  for (const std::string& file : find_files(folder)) {
    const bool has_suffix = has_ending(file, {layout.image_suffix});
    if (!has_suffix && !is_image_file(file)) continue;
    (has_suffix ? pairs : others).push_back(pair_of(file.substr(start), layout));
  }

  // Masks may lie among the images, with names that end as theirs do: a.png and a_mask.png.
  std::set<fs::path> masks;
  const auto claim_mask = [&](const FilePair& pair) {
    return pair.mask != pair.image && masks.insert(fs::path(pair.mask).lexically_normal()).second;
  };
  const auto is_mask = [&](const fs::path& file) {
    return masks.contains(file.lexically_normal());
  };
  for (const FilePair& pair : pairs) claim_mask(pair);
  std::vector<std::string> strays;
  for (const FilePair& pair : others) {
    if (layout.takes_any_format && is_file(pair.mask) && claim_mask(pair)) {
      pairs.push_back(pair);
    } else {
      strays.push_back(pair.image);
    }
  }
  std::erase_if(pairs, [&](const FilePair& pair) { return is_mask(pair.image); });
  std::ranges::sort(pairs, {}, &FilePair::image);

  for (const std::string& file : strays) {
    if (!is_mask(file))
      problems.push_back({file, "image whose name does not end in img_suffix, left out"});
  }
  if (std::error_code absent;
      layout.masks != layout.images && fs::is_directory(layout.masks, absent)) {
    for (const std::string& file : find_files(layout.masks, {layout.mask_suffix})) {
      if (!is_mask(file)) problems.push_back({file, "mask without an image, left out"});
    }
  }
  return pairs;
}

std::vector<FilePair> read_listed_pairs(const fs::path& list, const Layout& layout) {
  const std::string text = read_text_file(list, kMaxListFile);
  const ListReader reader(layout);
  std::vector<FilePair> pairs;
  std::int64_t number = 0;
  for (const std::string_view raw : split(text, '\n')) {
    ++number;
    if (raw.size() > kMaxListLine) {
      throw InputError("{}:{}: the line is longer than the limit of {} bytes", list.string(),
                       number, kMaxListLine);
    }
    const std::string line(strip_separators(trim(raw)));
    if (line.empty()) continue;
    std::optional<FilePair> pair = reader.read(line);
    if (!pair) {
      throw InputError(
          "{}:{}: there is no {:.300}\nA line must be an image's name without img_suffix, or the "
          "paths of an image and its mask. They are relative to data_root and data_prefix.",
          list.string(), number, reader.expected_image(line).string());
    }
    pairs.push_back(*std::move(pair));
  }
  return pairs;
}

}  // namespace keel::segmentation
