// Datasets of words or lines that have been cut out: lists, and LMDB.

#include <algorithm>

#include <ATen/ATen.h>

#include "models/augment/transforms.h"
#include "models/text/lmdb_file.h"
#include "models/text/parts.h"
#include "models/text/reading.h"
#include "models/text/text_images.h"
#include "models/text/word_list.h"
#include "runtime/core/text.h"

namespace keel::text {
namespace {

ListedWord read_json_entry(JsonReader& reader, std::string_view file_key,
                           std::string_view label_key) {
  ListedWord entry;
  reader.read('{', "a JSON object\nFor a list of names and labels, use LineStrParser.",
              [&](JsonReader::Value root) {
                reader.members(root, {file_key, label_key}, [&](auto key, JsonReader::Value value) {
                  if (key == file_key) entry.file = reader.text(value);
                  if (key == label_key) entry.label = read_label(reader, value);
                });
              });
  return entry;
}

class RecogTextDataset final : public TextImages {
 public:
  RecogTextDataset(const Options& options, const Context& context) : TextImages(options, context) {
    const fs::path path = annotation_file(options);
    const Options parser = options.section("parser_cfg");
    const auto keys = parser.get_or<std::vector<std::string>>("keys", {"filename", "text"});
    if (keys.size() < 2) parser.fail("keys", "must start with the keys of the file and the label");
    if (parser.one_of("type", {"LineJsonParser", "LineStrParser"}) == "LineStrParser") {
      for (ListedWord& word : read_word_list(path, locate(""), parser)) add(std::move(word));
    } else {
      for_each_line(path, [&](std::string_view line, std::int64_t number) {
        JsonReader reader(line, path, number);
        add(read_json_entry(reader, keys[0], keys[1]));
      });
    }
    finish(options, context);
  }

 private:
  void add(ListedWord word) {
    add_image({.name = locate(word.file), .regions = {{.text = std::move(word.label)}}});
  }
};

// num-samples, then label-000000001 and image-000000001 and so on. MMOCR 0.x also wrote databases
// of labels alone, each a line of JSON that names a file.
class RecogLmdbDataset final : public TextImages {
 public:
  RecogLmdbDataset(const Options& options, const Context& context)
      : TextImages(options, context),
        path_(annotation_file(options)),
        database_(open_lmdb(path_)),
        has_images_(database_->find(key_of("image", 0)).has_value()),
        decoding_(read_decoding(options, "img_color_type")) {
    const auto count = parse_number<std::uint32_t>(trim(require("num-samples")));
    if (!count) throw InputError("{}: num-samples is not a count", path_.string());
    for (std::uint32_t number = 0; number < *count; ++number) {
      const std::string key = key_of("label", number);
      ListedWord entry{path_ / key_of("image", number), require(key)};
      if (!has_images_) {
        JsonReader reader(entry.label, path_ / key, 1);
        if (!entry.label.starts_with('{')) require(key_of("image", 0));
        entry = read_json_entry(reader, "filename", "text");
        entry.file = locate(entry.file);
      } else if (const char* flaw = flaw_of_label(entry.label)) {
        throw InputError("{}: {} {}", path_.string(), key, flaw);
      }
      add_image({.name = std::move(entry.file), .regions = {{.text = std::move(entry.label)}}});
    }
    finish(options, context);
  }

  std::string file(std::int64_t index) const override { return has_images_ ? "" : name(index); }

 private:
  static std::string key_of(std::string_view kind, std::int64_t number) {
    return fmt::format("{}-{:09}", kind, number + 1);
  }

  std::string require(const std::string& key) const {
    if (auto value = database_->find(key)) return *std::move(value);
    throw InputError("{}: the database has no {}", path_.string(), key);
  }

  void fill(std::int64_t number, Sample& sample) const override {
    if (!has_images_) {
      TextImages::fill(number, sample);
      return;
    }
    const at::Tensor image = decode_image(require(key_of("image", number)), decoding_);
    sample.fields[kImage] = image;
    sample.fields[kOriginalSize] = at::tensor({image.size(0), image.size(1)}, at::kLong);
  }

  fs::path path_;
  std::unique_ptr<LmdbFile> database_;
  bool has_images_;
  DecodeOptions decoding_;
};

}  // namespace

void register_word_datasets(Registry& registry) {
  registry.add<Dataset, RecogTextDataset>("mmocr.RecogTextDataset");
  registry.add<Dataset, RecogLmdbDataset>("mmocr.RecogLMDBDataset");
}

}  // namespace keel::text
