// Datasets of words or lines that have been cut out: lists, and LMDB.

#include <algorithm>

#include <ATen/ATen.h>

#include "models/augment/transforms.h"
#include "models/text/lmdb_labels.h"
#include "models/text/parts.h"
#include "models/text/reading.h"
#include "models/text/text_images.h"
#include "models/text/word_list.h"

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
// of labels alone, each of which names a file.
class RecogLmdbDataset final : public TextImages {
 public:
  RecogLmdbDataset(const Options& options, const Context& context)
      : TextImages(options, context),
        path_(annotation_file(options)),
        database_(open_lmdb(path_)),
        has_images_(database_->find(lmdb_key("image", 0)).has_value()),
        decoding_(read_decoding(options, "img_color_type")) {
    std::int64_t number = 0;
    for_each_label(*database_, path_, [&](const std::string& key, const std::string& label) {
      ListedWord entry = has_images_ ? ListedWord{path_ / lmdb_key("image", number++), label}
                                     : read_listing(key, label);
      if (const char* flaw = flaw_of_label(entry.label))
        throw InputError("{}: {} {}", path_.string(), key, flaw);
      add_image({.name = std::move(entry.file), .regions = {{.text = std::move(entry.label)}}});
    });
    finish(options, context);
  }

  std::string file(std::int64_t index) const override { return has_images_ ? "" : name(index); }

 private:
  // A line of JSON or, in the earliest databases, a file's name, a space and the label.
  ListedWord read_listing(const std::string& key, const std::string& line) const {
    if (line.starts_with('{')) {
      JsonReader reader(line, path_ / key, 1);
      const ListedWord entry = read_json_entry(reader, "filename", "text");
      return {locate(entry.file), entry.label};
    }
    if (key.starts_with("label")) require_entry(*database_, path_, lmdb_key("image", 0));
    const std::size_t space = line.find(' ');
    if (space == std::string::npos) {
      throw InputError("{}: the entry {} needs a file and a label with a space between them",
                       path_.string(), key);
    }
    return {locate(line.substr(0, space)), line.substr(space + 1)};
  }

  void fill(std::int64_t number, Sample& sample) const override {
    if (!has_images_) {
      TextImages::fill(number, sample);
      return;
    }
    const at::Tensor image =
        decode_image(require_entry(*database_, path_, lmdb_key("image", number)), decoding_);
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
