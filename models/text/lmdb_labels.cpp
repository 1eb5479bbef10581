#include "models/text/lmdb_labels.h"

#include "runtime/core/error.h"
#include "runtime/core/text.h"

namespace keel::text {

std::string lmdb_key(std::string_view kind, std::int64_t number) {
  return fmt::format("{}-{:09}", kind, number + 1);
}

std::string require_entry(const LmdbFile& database, const fs::path& path, const std::string& key) {
  if (auto value = database.find(key)) return *std::move(value);
  throw InputError("{}: the database has no {}", path.string(), key);
}

void for_each_label(
    const LmdbFile& database, const fs::path& path,
    const std::function<void(const std::string& key, const std::string& label)>& visit) {
  const bool is_early = !database.find("num-samples") && database.find("total_number");
  const std::string count_key = is_early ? "total_number" : "num-samples";
  const auto count = parse_number<std::uint32_t>(trim(require_entry(database, path, count_key)));
  if (!count) throw InputError("{}: {} is not a count", path.string(), count_key);
  for (std::uint32_t number = 0; number < *count; ++number) {
    const std::string key = is_early ? std::to_string(number) : lmdb_key("label", number);
    visit(key, require_entry(database, path, key));
  }
}

}  // namespace keel::text
