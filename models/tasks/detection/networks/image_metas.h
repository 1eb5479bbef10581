#pragma once

#include <span>

#include "models/image/image.h"
#include "runtime/data/sample.h"

namespace keel::detection {

/// What a detector knows of a batch's N images besides their pixels.
struct ImageMetas {
  /// [N, 2] float32: each image's width and height, before and after its own padding to a multiple
  /// of `pad_size_divisor`.
  at::Tensor sizes;
  at::Tensor padded_sizes;
  /// [N, 2] float64: the factors that scale coordinates back to the original images.
  at::Tensor to_original;
  /// The ground truth: boxes [N, G, 4] float32, and labels [N, G] padded with kNoObject. Both are
  /// undefined if the pipeline loads no annotations.
  at::Tensor objects;
  at::Tensor labels;

  /// Adds this struct's fields to a batch, on the host.
  static void collate(std::span<const Sample> samples, std::int64_t pad_size_divisor,
                      Fields& batch);
  /// Updates the sizes and boxes after the whole batch was resized by `factors`, on the host.
  static void scale(Fields& batch, Point factors);
  /// Pads the objects to 32, 128, 512 and so on, so that batches have few different shapes.
  static void pad_objects(Fields& batch);
  static ImageMetas of(const Fields& batch);
};

}  // namespace keel::detection
