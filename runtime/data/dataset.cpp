#include "runtime/data/dataset.h"

#include <algorithm>

#include "runtime/core/checksum.h"
#include "runtime/data/transform.h"

namespace keel {
namespace {

constexpr std::int64_t kTries = 8;

// A bad file or two says nothing about the pipeline, so samples from all over are tried.
Sample first_good_sample(const Dataset& dataset) {
  const std::int64_t tries = std::min(dataset.size(), kTries);
  Random random{RandomKey()};
  for (std::int64_t i = 0, bad = 0;; ++i) {
    try {
      if (i < tries) return dataset.load(i * dataset.size() / tries, RandomKey());
      return dataset.load(random.below(dataset.size()), RandomKey(i));
    } catch (const RejectedSample&) {
      if (i >= RejectedSample::kMaxInARow) throw;
    } catch (const InputError&) {
      if (++bad == tries) throw;
    }
  }
}

}  // namespace

Json DataInfo::to_json() const {
  return {{"class_names", classes.names}, {"class_count", classes.count}, {"shapes", shapes}};
}

DataInfo DataInfo::from_json(const Json& json) {
  DataInfo info;
  json.at("class_names").get_to(info.classes.names);
  json.at("class_count").get_to(info.classes.count);
  json.at("shapes").get_to(info.shapes);
  return info;
}

DataInfo describe_data(const Dataset& dataset) {
  DataInfo info{dataset.classes()};
  const Sample sample = first_good_sample(dataset);
  for (const auto& [name, field] : sample.fields) info.shapes[name] = field.sizes().vec();
  return info;
}

std::vector<Sample> some_good_samples(const Dataset& dataset) {
  const std::int64_t tries = std::min(dataset.size(), kTries);
  std::vector<Sample> samples;
  for (std::int64_t i = 0; i < tries; ++i) {
    try {
      samples.push_back(dataset.load(i * dataset.size() / tries, RandomKey()));
    } catch (const Error& error) {
      if (error.fault() != Fault::input) throw;
    }
  }
  return samples;
}

std::string fingerprint(const Dataset& dataset) {
  Checksum checksum;
  for (std::int64_t i = 0; i < dataset.size(); ++i) {
    const std::string name = dataset.name(i);
    checksum.add(fmt::format("{} {}\n", name.substr(name.rfind('/') + 1), dataset.categories(i)));
  }
  return checksum.text();
}

}  // namespace keel
