#include "keel/components.h"

#include <algorithm>

#include <ATen/ATen.h>

namespace keel {
namespace {

constexpr const char* kClassField = "gt_label";

class SamplesInMemory final : public Dataset {
 public:
  SamplesInMemory(const Options& options, const Context& context, Samples samples)
      : type_(options.get<std::string>("type")),
        samples_(std::move(samples)),
        pipeline_(options, context) {
    if (samples_.class_names.empty()) samples_.class_names = context.class_names;
    for (std::int64_t index = 0; index < samples_.count; ++index) {
      const Fields fields = blame(name(index), [&] { return samples_.get(index); });
      const at::Tensor* label = fields.find(kClassField);
      if (!label && index == 0) break;
      if (!label || label->dim() != 0 || label->scalar_type() != at::kLong) {
        throw InputError("{}: {} must be one int64, with no axes", name(index), kClassField);
      }
      labels_.push_back(label->item<std::int64_t>());
    }
  }

  std::int64_t size() const override { return samples_.count; }
  std::string name(std::int64_t index) const override {
    return fmt::format("{}[{}]", type_, index);
  }

  Sample load(std::int64_t index, RandomKey key) const override {
    return blame(name(index), [&] {
      Sample sample = open_sample(index, key);
      pipeline_.apply(sample, key, this);
      return sample;
    });
  }

  Sample open_sample(std::int64_t index, RandomKey /*key*/) const override {
    return {name(index), samples_.get(index)};
  }

  std::vector<std::int64_t> categories(std::int64_t index) const override {
    return labels_.empty() ? std::vector<std::int64_t>{} : std::vector{labels_[index]};
  }

  Classes classes() const override {
    const std::vector<std::string>& names = samples_.class_names;
    return {names,
            names.empty() && !labels_.empty() ? std::ranges::max(labels_) + 1 : std::ssize(names)};
  }

  void check_labels(std::int64_t class_count) const override {
    for (std::int64_t index = 0; index < std::ssize(labels_); ++index) {
      if (labels_[index] >= 0 && labels_[index] < class_count) continue;
      throw InputError("{}: label {} is outside the {} classes (0..{})", name(index),
                       labels_[index], class_count, class_count - 1);
    }
  }

 private:
  std::string type_;
  Samples samples_;
  Pipeline pipeline_;
  std::vector<std::int64_t> labels_;
};

}  // namespace

Samples Samples::from_rows(Fields fields, std::vector<std::string> class_names) {
  if (fields.empty()) throw InputError("Samples::from_rows has no fields");
  const auto& [first_name, first] = *fields.begin();
  for (const auto& [name, field] : fields) {
    if (field.dim() > 0 && field.size(0) == first.size(0) && field.is_cpu()) continue;
    throw InputError(
        "Samples::from_rows needs CPU tensors with a row for each sample, and '{}' is {} on {}, "
        "beside '{}' of {}",
        name, field.sizes(), field.device().str(), first_name, first.sizes());
  }
  const std::int64_t count = first.size(0);
  return {count, [all = std::move(fields)](std::int64_t index) { return row_of(all, index); },
          std::move(class_names)};
}

Fields stack_fields(std::span<const Sample> samples) {
  Fields batch;
  for (const auto& [name, first] : samples.front().fields) {
    std::vector<at::Tensor> rows;
    for (const Sample& sample : samples) {
      const at::Tensor* own = sample.fields.find(name);
      if (!own || own->sizes() != first.sizes()) {
        throw InputError("{}: has no '{}' of {}, as {} in its batch has", sample.name, name,
                         first.sizes(), samples.front().name);
      }
      rows.push_back(*own);
    }
    batch[name] = at::stack(rows);
  }
  return batch;
}

void add_samples(Registry& registry, std::string_view type, Samples samples) {
  add_dataset_of<SamplesInMemory>(registry, type, std::move(samples));
}

}  // namespace keel
