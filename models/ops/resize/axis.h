#pragma once

#include <algorithm>
#include <cstdint>

#include <c10/macros/Macros.h>

namespace keel::kernels {

/// How `to` outputs are made from `from` inputs along one axis, as PyTorch makes them.
struct Axis {
  enum class Rule : std::uint8_t { linear, linear_with_aligned_corners, average };
  struct Span {
    std::int64_t begin;
    std::int64_t end;
  };
  /// A place between two inputs, which are the same at the end of the axis.
  template <class Real>
  struct Place {
    std::int64_t low;
    std::int64_t high;
    Real share_of_high;
  };

  Rule rule;
  std::int64_t from;
  std::int64_t to;

  /// Where an output lies, under a linear rule.
  template <class Real>
  C10_HOST_DEVICE Place<Real> locate(std::int64_t output) const {
    const auto real = [](std::int64_t number) { return static_cast<Real>(number); };
    const Real half = 0.5;
    const Real at = rule == Rule::linear
                        ? std::max(real(from) / real(to) * (real(output) + half) - half, Real{0})
                        : real(from - 1) / real(std::max<std::int64_t>(to - 1, 1)) * real(output);
    const std::int64_t low = std::min(static_cast<std::int64_t>(at), from - 1);
    return {low, std::min(low + 1, from - 1), at - real(low)};
  }

  template <class Real>
  C10_HOST_DEVICE Span inputs_of(std::int64_t output) const {
    if (rule == Rule::average) return {output * from / to, ((output + 1) * from + to - 1) / to};
    const Place<Real> place = locate<Real>(output);
    return {place.low, place.high + 1};
  }

  /// The outputs that read an input, and perhaps a few on either side.
  C10_HOST_DEVICE Span outputs_around(std::int64_t input) const {
    return {std::max<std::int64_t>((input - 1) * to / from - 1, 0),
            std::min((input + 2) * to / from + 1, to)};
  }

  template <class Real>
  C10_HOST_DEVICE Real weight(std::int64_t output, std::int64_t input) const {
    if (rule == Rule::average) {
      const auto [begin, end] = inputs_of<Real>(output);
      return begin <= input && input < end ? 1 / static_cast<Real>(end - begin) : 0;
    }
    const auto [low, high, share] = locate<Real>(output);
    return (input == low ? 1 - share : 0) + (input == high ? share : 0);
  }
};

}  // namespace keel::kernels
