#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "runtime/core/files.h"
#include "runtime/core/named.h"

namespace keel::detection3d {

/// An object that was cut out of a training scan.
struct StoredObject {
  /// The file of its points, which are relative to the centre of its box's floor.
  std::string path;
  std::array<double, 7> box;
  double points;
  double difficulty;
};

/// Reads a kitti_dbinfos_train.pkl: the objects of each class. Throws InputError.
Named<std::vector<StoredObject>> read_object_database(const fs::path& path);

}  // namespace keel::detection3d
