#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "models/text/lmdb_file.h"

namespace keel::text {

/// The key of a sample's "label" or "image", such as label-000000001 for number 0.
std::string lmdb_key(std::string_view kind, std::int64_t number);

/// Throws InputError, naming `path`, if the database lacks the key.
std::string require_entry(const LmdbFile& database, const fs::path& path, const std::string& key);

/// Visits the labels in order. Most databases count them in `num-samples`. The earliest count them
/// in `total_number`, and their keys are the numbers from 0.
void for_each_label(
    const LmdbFile& database, const fs::path& path,
    const std::function<void(const std::string& key, const std::string& label)>& visit);

}  // namespace keel::text
