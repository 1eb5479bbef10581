#include "deploy/sizes.h"

#include <algorithm>
#include <cmath>
#include <set>

#include <ATen/ATen.h>

namespace keel::deploy {
namespace {

constexpr std::int64_t kLargestDivisor = 1024;

bool is_whole(double value) { return value == std::round(value); }

// A number that is not whole may have been computed in float32.
bool gives(const Readings& wanted, const auto& formula) {
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    const double tolerance = is_whole(wanted[i]) ? 1e-6 : 1e-6 * std::abs(wanted[i]);
    if (!(std::abs(formula(i) - wanted[i]) <= tolerance)) return false;
  }
  return true;
}

double floor_mod(double x, double q) { return x - q * std::floor(x / q); }

}  // namespace

bool is_fixed(const Readings& readings) {
  return std::ranges::count(readings, readings.front()) == std::ssize(readings);
}

void Sizes::note(Known known) {
  if (is_fixed(known.readings) || std::ranges::count(known_, known.readings, &Known::readings) > 0)
    return;
  known_.push_back(std::move(known));
}

std::optional<Name> Sizes::explain(const Readings& wanted, c10::ScalarType dtype,
                                   const std::vector<Known>& nearest) {
  if (is_fixed(wanted)) return graph_.constant(at::full({1}, wanted.front(), dtype));
  Found found = search(wanted, nearest);
  if (!found) return std::nullopt;
  if (std::ranges::all_of(wanted, is_whole)) {
    if (found->dtype != c10::kLong)
      found = {graph_.cast(graph_.add("Round", {found->name}), c10::kLong)};
    note({wanted, [name = found->name] { return name; }});
  }
  return found->dtype == stored_type(dtype) ? found->name : graph_.cast(found->name, dtype);
}

Sizes::Found Sizes::search(const Readings& wanted, const std::vector<Known>& nearest) {
  std::vector<Known> all = nearest;
  all.insert(all.end(), known_.rbegin(), known_.rend());
  std::erase_if(all, [](const Known& x) { return is_fixed(x.readings); });
  if (const auto same = std::ranges::find(all, wanted, &Known::readings); same != all.end()) {
    return Formula{same->compute()};
  }
  for (const auto form : {&Sizes::linear, &Sizes::remainder, &Sizes::quotient}) {
    for (const Known& x : all) {
      if (Found found = (this->*form)(wanted, x)) return found;
    }
  }
  for (const Known& x : all) {
    for (const Known& y : all) {
      if (Found found = of_two(wanted, x, y)) return found;
    }
  }
  return std::nullopt;
}

Sizes::Formula Sizes::scaled(const Formula& x, double factor, double offset) {
  const c10::ScalarType dtype = is_whole(factor) && is_whole(offset) ? x.dtype : c10::kFloat;
  Name name = dtype == x.dtype ? x.name : graph_.cast(x.name, dtype);
  if (factor != 1) name = graph_.add("Mul", {name, graph_.scalar(factor, dtype)});
  if (offset != 0) name = graph_.add("Add", {name, graph_.scalar(offset, dtype)});
  return {name, dtype};
}

Sizes::Found Sizes::linear(const Readings& wanted, const Known& x) {
  const Readings& own = x.readings;
  // A line goes through any two points.
  if (std::set(own.begin(), own.end()).size() < 3) return std::nullopt;
  const auto low = std::ranges::min_element(own) - own.begin();
  const auto high = std::ranges::max_element(own) - own.begin();
  const double factor = (wanted[high] - wanted[low]) / (own[high] - own[low]);
  const double offset = wanted[low] - factor * own[low];
  if (!gives(wanted, [&](std::size_t i) { return factor * own[i] + offset; })) return std::nullopt;
  return scaled({x.compute()}, factor, offset);
}

Sizes::Found Sizes::quotient(const Readings& wanted, const Known& x) {
  for (std::int64_t q = 2; q <= kLargestDivisor; ++q) {
    const auto divisor = static_cast<double>(q);
    for (const double spare : {divisor - 1, 0.0}) {
      if (!gives(wanted, [&](auto i) { return std::floor((x.readings[i] + spare) / divisor); }))
        continue;
      return Formula{
          graph_.add("Div", {scaled({x.compute()}, 1, spare).name, graph_.integers({q})})};
    }
  }
  return std::nullopt;
}

Sizes::Found Sizes::remainder(const Readings& wanted, const Known& x) {
  for (std::int64_t q = 2; q <= kLargestDivisor; ++q) {
    for (const double sign : {-1, 1}) {
      const auto rest = [&](std::size_t i) {
        return floor_mod(sign * x.readings[i], static_cast<double>(q));
      };
      const double offset = wanted[0] - rest(0);
      if (!gives(wanted, [&](std::size_t i) { return rest(i) + offset; })) continue;
      const Name dividend = scaled({x.compute()}, sign, 0).name;
      return scaled({graph_.add("Mod", {dividend, graph_.integers({q})})}, 1, offset);
    }
  }
  return std::nullopt;
}

Sizes::Found Sizes::of_two(const Readings& wanted, const Known& x, const Known& y) {
  const Readings& a = x.readings;
  const Readings& b = y.readings;
  const auto combined = [&](const char* type) {
    return graph_.add(type, {x.compute(), y.compute()});
  };
  if (gives(wanted, [&](std::size_t i) { return a[i] + b[i]; })) return Formula{combined("Add")};
  if (gives(wanted, [&](std::size_t i) { return a[i] - b[i]; })) return Formula{combined("Sub")};
  if (const double factor = wanted[0] / (a[0] * b[0]);
      gives(wanted, [&](std::size_t i) { return factor * a[i] * b[i]; })) {
    return scaled({combined("Mul")}, factor, 0);
  }
  if (const double factor = wanted[0] * b[0] / a[0];
      gives(wanted, [&](std::size_t i) { return factor * a[i] / b[i]; })) {
    const Name ratio = graph_.add(
        "Div", {graph_.cast(x.compute(), c10::kFloat), graph_.cast(y.compute(), c10::kFloat)});
    return scaled({ratio, c10::kFloat}, std::abs(factor - 1) < 1e-6 ? 1 : factor, 0);
  }
  return std::nullopt;
}

}  // namespace keel::deploy
