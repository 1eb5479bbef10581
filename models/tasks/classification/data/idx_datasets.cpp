// MNIST and Fashion-MNIST, from IDX files, gzipped or not.

#include <array>
#include <memory>

#include <zlib.h>

#include <ATen/ATen.h>

#include "models/image/image.h"
#include "models/tasks/classification/data/labelled_images.h"
#include "models/tasks/classification/parts.h"

namespace keel::classification {
namespace {

constexpr std::int64_t kMaxBytes = 4 * kGibibyte;

// Reads an IDX file, which must hold an array of bytes with that many dimensions.
at::Tensor read_idx(const fs::path& path, std::uint8_t dimensions) {
  const std::unique_ptr<gzFile_s, decltype(&gzclose)> file(gzopen(path.c_str(), "rb"), gzclose);
  if (!file) throw InputError("{}: cannot read", path.string());
  const auto read = [&](void* out, std::size_t size) {
    if (gzfread(out, 1, size, file.get()) != size) {
      throw InputError("{}: the file is cut short or damaged", path.string());
    }
  };
  std::array<std::uint8_t, 4> word{};
  read(word.data(), word.size());
  if (word != std::array<std::uint8_t, 4>{0, 0, 0x08, dimensions}) {
    throw InputError("{}: not an IDX file of bytes in {} dimensions", path.string(), dimensions);
  }
  std::vector<std::int64_t> shape;
  std::int64_t bytes = 1;
  while (shape.size() < dimensions) {
    read(word.data(), word.size());
    std::int64_t& size = shape.emplace_back(0);
    for (const std::uint8_t digit : word) size = size * 256 + digit;
    if (size == 0 || size > kMaxBytes / bytes) {
      throw InputError("{}: claims to be empty or larger than 4 GiB", path.string());
    }
    bytes *= size;
  }
  at::Tensor values = at::empty(shape, at::kByte);
  read(values.data_ptr(), values.nbytes());
  // zlib verifies its checksum on reaching the end.
  if (gzread(file.get(), word.data(), 1) != 0) {
    throw InputError("{}: the file is damaged, or longer than its header says", path.string());
  }
  return values;
}

class IdxDataset final : public LabelledImages {
 public:
  IdxDataset(const Options& options, const Context& context, const std::string& dataset,
             std::vector<std::string> names)
      : LabelledImages(options, context) {
    const std::string split = wants_training_split(options) ? "train" : "t10k";
    options.finish();
    images_file_ = locate(options, dataset, split + "-images", "idx3-ubyte");
    labels_file_ = locate(options, dataset, split + "-labels", "idx1-ubyte");
    images_ = read_idx(images_file_, 3).unsqueeze(3);
    const at::Tensor labels = read_idx(labels_file_, 1);
    if (labels.size(0) != images_.size(0)) {
      throw InputError("{}: has {} labels, and {} has {} images", labels_file_.string(),
                       labels.size(0), images_file_.string(), images_.size(0));
    }
    const auto* first = labels.const_data_ptr<std::uint8_t>();
    set_items(options, {first, first + labels.size(0)}, std::move(names));
  }

 private:
  // Finds a file under its published name, as some unpackers rename it, or in torchvision's folder.
  fs::path locate(const Options& options, const std::string& dataset, const std::string& stem,
                  const std::string& kind) const {
    for (const fs::path& folder : {prefix(), prefix() / dataset / "raw"}) {
      for (const char* pattern : {"{}-{}", "{}-{}.gz", "{}.{}"}) {
        fs::path path = folder / fmt::format(fmt::runtime(pattern), stem, kind);
        if (fs::is_regular_file(path)) return path;
      }
    }
    options.fail({}, fmt::format("needs {}-{}[.gz], which is not in '{}'\nKeel downloads nothing: "
                                 "set data_root to the folder of {}'s files.",
                                 stem, kind, prefix().string(), dataset));
  }

  std::string item_name(std::int64_t item) const override {
    return fmt::format("{}[{}]", images_file_.stem().string(), item);
  }
  std::string label_source(std::int64_t item) const override {
    return fmt::format("{}[{}]", labels_file_.string(), item);
  }
  void fill(std::int64_t item, Sample& sample) const override {
    sample.fields[kImage] = images_[item];
  }

  fs::path images_file_;
  fs::path labels_file_;
  at::Tensor images_;  // [N, H, W, 1]
};

}  // namespace

void register_idx_datasets(Registry& registry) {
  const Named<std::vector<std::string>> datasets{
      {"MNIST", {"0", "1", "2", "3", "4", "5", "6", "7", "8", "9"}},
      {"FashionMNIST",
       {"T-shirt/top", "Trouser", "Pullover", "Dress", "Coat", "Sandal", "Shirt", "Sneaker", "Bag",
        "Ankle boot"}}};
  for (const auto& dataset : datasets) {
    registry.add<Dataset>(
        "mmpretrain." + dataset.first, [=](const Options& options, const auto& context) {
          return std::make_unique<IdxDataset>(options, context, dataset.first, dataset.second);
        });
  }
}

}  // namespace keel::classification
