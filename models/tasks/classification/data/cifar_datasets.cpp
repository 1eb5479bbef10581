// CIFAR-10 and CIFAR-100, from their "binary version".

#include <ATen/ATen.h>

#include "models/image/image.h"
#include "models/tasks/classification/data/labelled_images.h"
#include "models/tasks/classification/parts.h"

namespace keel::classification {
namespace {

constexpr std::int64_t kSide = 32;
constexpr std::int64_t kPixelBytes = 3 * kSide * kSide;

struct Edition {
  std::string folder;
  std::vector<std::string> training_files;
  std::string test_file;
  std::string names_file;
  /// The number of label bytes before each image. The last of them is the class.
  std::int64_t label_bytes;
};

class CifarDataset final : public LabelledImages {
 public:
  CifarDataset(const Options& options, const Context& context, const Edition& edition)
      : LabelledImages(options, context) {
    const auto files =
        wants_training_split(options) ? edition.training_files : std::vector{edition.test_file};
    options.finish();
    const fs::path folder =
        fs::is_directory(prefix() / edition.folder) ? prefix() / edition.folder : prefix();
    if (!fs::exists(folder / files.front())) {
      options.fail(
          {}, fmt::format("needs {}/{}, which is not in '{}'\nKeel downloads nothing, and reads "
                          "CIFAR's binary version, not the one for Python.",
                          edition.folder, files.front(), prefix().string()));
    }

    const std::int64_t record_size = edition.label_bytes + kPixelBytes;
    std::vector<at::Tensor> images;
    std::vector<std::int64_t> labels;
    for (const std::string& file : files) {
      std::string bytes = read_file(folder / file, 4 * kGibibyte);
      const std::int64_t count = std::ssize(bytes) / record_size;
      if (count == 0 || count * record_size != std::ssize(bytes)) {
        throw InputError("{}: its {} bytes are not a whole number of records of {}",
                         (folder / file).string(), bytes.size(), record_size);
      }
      starts_[std::ssize(labels)] = folder / file;
      for (std::int64_t i = 0; i < count; ++i) {
        labels.push_back(
            static_cast<std::uint8_t>(bytes[i * record_size + edition.label_bytes - 1]));
      }
      // The file has planes of red, green and blue. As upstream, the images stay RGB.
      images.push_back(at::from_blob(bytes.data() + edition.label_bytes, {count, kSide, kSide, 3},
                                     {record_size, kSide, 1, kSide * kSide}, at::kByte)
                           .contiguous());
    }
    images_ = at::cat(images);
    const fs::path names = folder / edition.names_file;
    set_items(options, std::move(labels),
              fs::exists(names) ? read_lines(names) : std::vector<std::string>{});
  }

 private:
  std::string item_name(std::int64_t item) const override {
    const auto& [start, file] = *std::prev(starts_.upper_bound(item));
    return fmt::format("{}[{}]", file.string(), item - start);
  }
  void fill(std::int64_t item, Sample& sample) const override {
    sample.fields[kImage] = images_[item];
  }

  std::map<std::int64_t, fs::path> starts_;
  at::Tensor images_;
};

}  // namespace

void register_cifar_datasets(Registry& registry) {
  const Named<Edition> editions{
      {"mmpretrain.CIFAR10",
       {"cifar-10-batches-bin",
        {"data_batch_1.bin", "data_batch_2.bin", "data_batch_3.bin", "data_batch_4.bin",
         "data_batch_5.bin"},
        "test_batch.bin",
        "batches.meta.txt",
        1}},
      {"mmpretrain.CIFAR100",
       {"cifar-100-binary", {"train.bin"}, "test.bin", "fine_label_names.txt", 2}}};
  for (const auto& edition : editions) {
    registry.add<Dataset>(edition.first, [=](const Options& options, const auto& context) {
      return std::make_unique<CifarDataset>(options, context, edition.second);
    });
  }
}

}  // namespace keel::classification
