#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "models/augment/geometry.h"
#include "models/image/decode.h"
#include "runtime/config/registry.h"

namespace keel {

/// These register MMCV's transforms, which every toolbox shares. The first calls the other two.
void register_image_transforms(Registry& registry);
void register_resizing_transforms(Registry& registry);
void register_choosing_transforms(Registry& registry);

/// Every toolbox's last step, such as PackDetInputs. Upstream needs it to wrap a sample for the
/// model. Here a sample is ready as it is, so it only checks that the input has been loaded.
class PackInputs final : public Transform {
 public:
  explicit PackInputs(const Options& options, at::Tensor& (*input_of)(Sample&) = image_of)
      : input_of_(input_of) {
    options.supports_only("input_key", kImage);
    options.inapplicable({"meta_keys", "algorithm_keys"});
  }

  void apply(Sample& sample, Random& /*random*/) const override { input_of_(sample); }

 private:
  at::Tensor& (*input_of_)(Sample&);
};

inline constexpr Bounds kImageSide{1, 16384};
inline constexpr Bounds kMaskLabel{0, 255};

/// Upstream gives some sizes as (height, width) and others as (width, height).
enum class Order : std::uint8_t { height_first, width_first };
/// Reads a size given as one number or as two.
Size read_size(const Options& options, std::string_view key, Order order);
/// Reads one of MMCV's colour types.
DecodeOptions read_decoding(const Options& options, std::string_view key);
/// Reads `interpolation` and `backend`.
Resampling read_resampling(const Options& options);
/// Reads `interpolation` alone.
Resampling::Filter read_filter(const Options& options, Resampling::Filter fallback);
/// Reads whether to clip boxes to the image. They are clipped unless the key is false.
Overhang read_overhang(const Options& options, std::string_view key);
/// Reads a colour: one level from 0 to 255, or three.
std::vector<double> read_colour(const Options& options, std::string_view key, double fallback = 0);
/// Reads the padding mode. The caller reads the padding's colour, since toolboxes differ there.
Filling::Mode read_padding_mode(const Options& options);

struct Range {
  double low;
  double high;

  double draw(Random& random) const { return random.uniform(low, high); }
};
Range read_range(const Options& options, std::string_view key, Range fallback,
                 const Bounds& bounds);

/// A box whose share of the area and whose width over height are drawn from those ranges, if one of
/// the `attempts` fits.
std::optional<Box> draw_crop(Size whole, Range area, Range aspect, std::int64_t attempts,
                             Random& random);

}  // namespace keel
