#include "runtime/device/cgroups.h"

#include <algorithm>
#include <cmath>
#include <fstream>

#include "runtime/core/files.h"
#include "runtime/core/text.h"

namespace keel {
namespace {

std::optional<int> cpu_limit_in(const fs::path& group) {
  double quota = 0;
  double period = 0;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>(std::ceil(quota / period));
}

std::optional<std::uintmax_t> memory_limit_in(const fs::path& group) {
  for (const char* name : {"memory.max", "memory.limit_in_bytes"}) {
    if (std::uintmax_t bytes = 0; std::ifstream(group / name) >> bytes) return bytes;
  }
  return std::nullopt;
}

template <class T>
std::optional<T> tightest_limit(const Cgroups& cgroups, std::string_view controller,
                                std::optional<T> (*limit_in)(const fs::path&)) {
  std::optional<T> tightest;
  const auto visit = [&](const fs::path& group) {
    if (const auto limit = limit_in(group)) tightest = std::min(*limit, tightest.value_or(*limit));
  };
  std::ifstream lines(cgroups.membership);
  for (std::string line; std::getline(lines, line);) {
    const auto parts = split(line, ':');  // number:controllers:path
    if (parts.size() < 3) continue;
    if (!parts[1].empty() && std::ranges::count(split(parts[1], ','), controller) == 0) continue;
    fs::path group = cgroups.mount / parts[1];
    visit(group);
    // The path may have colons of its own.
    const fs::path path = line.substr(parts[2].data() - line.data());
    for (const fs::path& name : path.relative_path()) visit(group /= name);
  }
  return tightest;
}

}  // namespace

std::optional<int> Cgroups::cpu_limit() const { return tightest_limit(*this, "cpu", cpu_limit_in); }

std::optional<std::uintmax_t> Cgroups::memory_limit() const {
  return tightest_limit(*this, "memory", memory_limit_in);
}

}  // namespace keel
