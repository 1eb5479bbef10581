#pragma once

#include <span>

#include "runtime/data/sample.h"

namespace keel::detection {

/// What a detector knows of a batch's N images besides their pixels.
struct ImageMetas {
  /// [N, 2] float32, as width and height: before padding, and after each was padded by itself.
  at::Tensor sizes;
  at::Tensor padded_sizes;
  /// [N, 2] float64: the factors back to the original images.
  at::Tensor to_original;
  /// [N, G, 4] float32, and [N, G] with kNoObject after an image's last. They are undefined if the
  /// pipeline loads no annotations.
  at::Tensor objects;
  at::Tensor labels;

  /// Adds these to a batch, on the host.
  static void collate(std::span<const Sample> samples, std::int64_t pad_size_divisor,
                      Fields& batch);
  /// Pads the objects to one of a few counts.
  static void pad_objects(Fields& batch);
  static ImageMetas of(const Fields& batch);
};

}  // namespace keel::detection
