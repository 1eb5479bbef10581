#include "models/tasks/sign/data/corpus.h"

#include <algorithm>
#include <map>

#include <ATen/ATen.h>

#include "models/data/cells.h"
#include "models/data/pickle_file.h"
#include "runtime/core/text.h"
#include "runtime/core/unicode.h"

namespace keel::sign {
namespace {

using Kind = PickleValue::Kind;

constexpr std::size_t kMaxSentence = 4096;
constexpr std::int64_t kMaxGlosses = 1'000'000;

Sentence make_sentence(std::string_view name, std::string_view glosses, std::int64_t frames,
                       std::string_view stem, const std::string& place) {
  if (std::max({name.size(), glosses.size(), stem.size()}) > kMaxSentence || !is_utf8(glosses)) {
    throw InputError("{}: a name and its glosses must be UTF-8, of at most {} bytes each", place,
                     kMaxSentence);
  }
  if (frames < 0 || frames > clips::kMaxFrames) {
    throw InputError("{}: cannot have {} frames", place, frames);
  }
  return {{std::string(name), {}, frames, std::string(glosses), place}, std::string(stem)};
}

std::vector<Sentence> read_pickled_corpus(const fs::path& path) {
  const PickleFile file(path);
  if (file.root().kind != Kind::list) {
    throw InputError("{}: holds no list of sentences", path.string());
  }
  std::vector<Sentence> sentences;
  for (const PickleValue* entry : file.root().items) {
    const std::string place = fmt::format("{}[{}]", path.string(), sentences.size());
    for (const char* key : {"name", "gloss"}) {
      if ((*entry)[key].kind != Kind::text) {
        throw InputError("{}: has no text under '{}'", place, key);
      }
    }
    const std::string_view name = (*entry)["name"].text;
    sentences.push_back(
        make_sentence(name, (*entry)["gloss"].text, (*entry)["num_frames"].integer, name, place));
  }
  return sentences;
}

// The first line names the columns, differently in Phoenix-2014 and 2014T. The separator is '|',
// unless a spreadsheet has saved the file.
std::vector<Sentence> read_corpus_table(const fs::path& path) {
  std::vector<std::size_t> columns;
  char separator = 0;
  std::vector<Sentence> sentences;
  for_each_line(path, [&](std::string_view line, std::int64_t number) {
    if (is_empty_row(line)) return;
    const std::string place = fmt::format("{}:{}", path.string(), number);
    if (columns.empty()) separator = find_separator(line, "|,;\t");
    std::vector<std::string> cells;
    for (const std::string_view cell : split_cells(line, separator)) {
      cells.push_back(unquoted(trim(cell)));
    }
    if (columns.empty()) {
      for (std::string& heading : cells) heading = lower_case(heading);
      for (const auto& [old_name, new_name] :
           {std::pair{"id", "name"}, {"folder", "video"}, {"annotation", "orth"}}) {
        const auto found =
            std::min(std::ranges::find(cells, old_name), std::ranges::find(cells, new_name));
        if (found == cells.end()) {
          throw InputError("{}: names no column '{}' or '{}'\nColumns are parted by '|'.", place,
                           old_name, new_name);
        }
        columns.push_back(found - cells.begin());
      }
      return;
    }
    if (cells.size() <= std::ranges::max(columns)) {
      throw InputError("{}: has too few columns", place);
    }
    const std::string_view pattern = cells[columns[1]];
    sentences.push_back(make_sentence(cells[columns[0]], cells[columns[2]], 0,
                                      pattern.substr(0, pattern.find('*')), place));
  });
  return sentences;
}

at::Tensor keypoints_in(const PickleValue& entry) {
  return array_in(entry.kind == Kind::dict ? entry["keypoints"] : entry);
}

}  // namespace

std::vector<Sentence> read_corpus(const fs::path& path) {
  return PickleFile::seems_one(path) ? read_pickled_corpus(path) : read_corpus_table(path);
}

std::vector<std::pair<std::string, std::int64_t>> read_vocabulary(const fs::path& path) {
  std::vector<std::pair<std::string, std::int64_t>> numbers;
  if (!PickleFile::seems_one(path)) {
    for (const std::string& gloss : read_lines(path)) numbers.emplace_back(gloss, numbers.size());
  } else {
    const PickleFile file(path);
    for (const auto& [gloss, number] : file.root().entries) {
      if (gloss->kind != Kind::text || gloss->text.size() > kMaxSentence ||
          number->kind != Kind::integer || number->integer < 0 || number->integer >= kMaxGlosses) {
        throw InputError("{}: must map glosses to numbers below {}", path.string(), kMaxGlosses);
      }
      numbers.emplace_back(gloss->text, number->integer);
    }
  }
  if (numbers.size() < 2) throw InputError("{}: has no glosses", path.string());
  return numbers;
}

std::vector<std::int64_t> read_keypoint_choice(const Options& options) {
  constexpr const char* kKey = "use_keypoints";
  const Node* node = options.take(kKey);
  if (const Node* first = node ? node->child("0") : nullptr;
      first && first->get_if<std::int64_t>()) {
    return options.get<std::vector<std::int64_t>>(kKey, kCountOrZero);
  }
  struct Part {
    std::int64_t begin;
    std::int64_t end;
    std::int64_t step = 1;
  };
  Named<Part> parts;
  for (const auto& [name, part] : Named<Part>{{"pose", {0, 11}},
                                              {"face_others", {23, 71}},
                                              {"mouth", {71, 91}},
                                              {"hand", {91, 133}}}) {
    parts[name] = part;
    parts[name + "_half"] = {part.begin, part.end, 2};
    parts[name + "_1_3"] = {part.begin, part.end, 3};
  }
  auto names = options.one_or_many<std::string>(kKey);
  std::ranges::sort(names);  // As upstream, whose weights depend on the order.
  std::vector<std::int64_t> chosen;
  for (const std::string& name : names) {
    const Part* part = parts.find(name);
    if (!part) {
      options.fail(kKey, fmt::format("cannot have '{}'\n{}", name, suggest(name, parts.names())));
    }
    for (std::int64_t i = part->begin; i < part->end; i += part->step) chosen.push_back(i);
  }
  return chosen;
}

at::Tensor choose_keypoints(const at::Tensor& all, const std::vector<std::int64_t>& chosen) {
  if (all.dim() != 3 || all.numel() == 0 || all.size(2) < 2) {
    throw InputError("has the shape {}, not [frames, points, 2 or 3]", all.sizes());
  }
  if (!chosen.empty() && std::ranges::max(chosen) >= all.size(1)) {
    throw InputError("has {} points, and use_keypoints wants number {}", all.size(1),
                     std::ranges::max(chosen));
  }
  const at::Tensor places = chosen.empty() ? all : all.index_select(1, at::tensor(chosen));
  // A point that was not found goes far outside the frame, where it draws nothing.
  constexpr double kFar = -1e5;
  return places.narrow(2, 0, 2).to(at::kFloat).nan_to_num(kFar, kFar, kFar).contiguous();
}

at::Tensor read_own_keypoints(const fs::path& path) {
  const PickleFile file(path);
  return blame(path.string(), [&] { return keypoints_in(file.root()); });
}

std::vector<at::Tensor> read_keypoints(const fs::path& path, const std::vector<Sentence>& sentences,
                                       const std::vector<std::int64_t>& chosen) {
  const PickleFile file(path);
  std::map<std::string_view, const PickleValue*> by_name;
  for (const auto& [name, value] : file.root().entries) by_name[name->text] = value;
  std::vector<at::Tensor> all;
  for (const auto& [clip, stem] : sentences) {
    const auto found = by_name.find(clip.name);
    if (found == by_name.end()) {
      throw InputError("{}: has no keypoints for {} ({})", path.string(), clip.name, clip.place);
    }
    const PickleValue& entry = *found->second;
    all.push_back(blame(fmt::format("{}: {}", path.string(), clip.name), [&] {
      at::Tensor points = choose_keypoints(keypoints_in(entry), chosen);
      if (points.size(0) < clip.frames) {
        throw InputError("has {} frames, and {} says {}", points.size(0), clip.place, clip.frames);
      }
      if (!all.empty() && points.size(1) != all[0].size(1)) {
        throw InputError("has {} points, and those before it {}", points.size(1), all[0].size(1));
      }
      return points;
    }));
  }
  return all;
}

std::vector<std::string> words_of(std::string_view sentence) {
  std::u32string letters = decode_utf8(sentence);
  std::ranges::replace_if(letters, is_space, U' ');
  const std::string spaced = encode_utf8(letters);
  std::vector<std::string> words;
  for (const std::string_view word : split(spaced, ' ')) {
    if (!word.empty()) words.emplace_back(word);
  }
  return words;
}

}  // namespace keel::sign
