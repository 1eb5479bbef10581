#include "deploy/comparison.h"

#include <limits>

#include <ATen/ATen.h>

#include "deploy/trace.h"
#include "runtime/model/deployment.h"

namespace keel::deploy {
namespace {

// More rows than this are priors, whose order is fixed.
constexpr std::int64_t kLargestSet = 5000;

// A NaN or an infinity equals its like, and no number.
at::Tensor comparable(const at::Tensor& values) {
  return values.to(at::kDouble).nan_to_num(3e30, 2e30, -2e30);
}

double tolerance_of(const at::Tensor& expected) {
  if (!expected.is_floating_point() || expected.numel() == 0) return 0;
  return std::max(1e-3, 3e-4 * expected.nan_to_num(0, 0, 0).abs().max().item<double>());
}

void compare_in_order(const std::string& name, const at::Tensor& expected,
                      const at::Tensor& actual) {
  const at::Tensor gaps = (comparable(expected) - comparable(actual)).abs();
  const auto wrong = gaps.gt(tolerance_of(expected)).sum().item<std::int64_t>();
  if (wrong <= (expected.is_floating_point() ? 0 : expected.numel() / 200)) return;
  throw Untraceable(
      fmt::format("{} of the {} values of the file's '{}' differ from Keel's, by up to {:.3g}",
                  wrong, expected.numel(), name, gaps.max().item<double>()));
}

// Returns the number of rows.
std::int64_t compare_as_sets(const Fields& keels, const Fields& files, std::int64_t image) {
  const auto rows_in = [&](const Fields& outputs, const std::string& name) {
    const at::Tensor all = outputs.at(name)[image];
    const at::Tensor rows = comparable(all).reshape({all.size(0), -1});
    const at::Tensor* labels = outputs.find(Deployment::kLabels);
    return labels ? rows.index({(*labels)[image].ge(0)}) : rows;
  };
  at::Tensor are_alike = at::ones({}, at::kBool);
  for (const auto& [name, expected] : keels) {
    const at::Tensor gaps = at::cdist(rows_in(keels, name), rows_in(files, name),
                                      std::numeric_limits<double>::infinity());
    are_alike = are_alike & gaps.le(tolerance_of(expected));
  }
  const std::int64_t count = std::max(are_alike.size(0), are_alike.size(1));
  const auto matched =
      at::minimum(are_alike.any(0).sum(), are_alike.any(1).sum()).item<std::int64_t>();
  if (count - matched <= count / 20) return count;
  throw Untraceable(fmt::format("Keel finds {} objects and the file {}, of which {} are alike",
                                are_alike.size(0), are_alike.size(1), matched));
}

// Changes the last bits of every layer's output, as another order of sums would.
class OtherRounding final : public LayerObserver {
 public:
  at::Tensor observe(const Layer& /*layer*/, const at::Tensor& output) override {
    if (!output.is_floating_point()) return output;
    return output * at::empty_like(output).normal_(1, 1e-6, generator_);
  }

 private:
  at::Generator generator_ = make_generator(RandomKey());
};

}  // namespace

bool hinges_on_rounding(const std::function<Fields(LayerObserver*)>& detect) {
  constexpr int kTries = 16;  // Each has an even chance of tipping a single tie.
  const Fields usual = detect(nullptr);
  OtherRounding rounding;
  for (int i = 0; i < kTries; ++i) {
    const Fields other = detect(&rounding);
    try {
      require_same_outputs(usual, other, /*rows_are_a_set=*/true);
    } catch (const Untraceable&) {
      return true;
    }
  }
  return false;
}

bool require_same_outputs(const Fields& keels, const Fields& files, bool rows_are_a_set) {
  for (const auto& [name, expected] : keels) {
    // A file fills a set up with empty rows.
    std::vector<std::int64_t> shape = files.at(name).sizes().vec();
    if (rows_are_a_set && keels.contains(Deployment::kLabels)) shape.at(1) = expected.size(1);
    if (shape == expected.sizes()) continue;
    throw Untraceable(fmt::format("the file's '{}' is {}, and Keel's is {}", name,
                                  files.at(name).sizes(), expected.sizes()));
  }
  const at::Tensor& any = keels.begin()->second;
  if (!rows_are_a_set || (any.size(1) > kLargestSet && !keels.contains(Deployment::kLabels))) {
    for (const auto& [name, expected] : keels) compare_in_order(name, expected, files.at(name));
    return true;
  }
  std::int64_t rows = 0;
  for (std::int64_t image = 0; image < any.size(0); ++image)
    rows += compare_as_sets(keels, files, image);
  return rows > 0;
}

}  // namespace keel::deploy
