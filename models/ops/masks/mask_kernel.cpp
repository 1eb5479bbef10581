#include "models/ops/masks/mask_kernel.h"

#include "models/ops/boxes/box.h"
#include "models/ops/boxes/roi_side.h"
#include "models/ops/launch.h"
#include "models/ops/masks/polygon_edge.h"

namespace keel::kernels {
namespace {

// The first of `count` sorted rows that does not come `before` what is sought.
template <class Row, class Before>
C10_HOST_DEVICE const Row* first_row(const Row* rows, std::int64_t count, const Before& before) {
  while (count > 0) {
    const std::int64_t half = count / 2;
    const bool is_later = before(rows[half]);
    rows += is_later ? half + 1 : 0;
    count = is_later ? count - half - 1 : half;
  }
  return rows;
}

// Walks one mask's runs from left to right.
class RunCursor {
 public:
  C10_HOST_DEVICE RunCursor(const MaskDrawing& task, std::int64_t number)
      : task_(task), number_(number) {}

  template <class Visit>
  C10_HOST_DEVICE void for_each_in_column(int column, const Visit& visit) {
    const auto before = [&](const NumberedRun& run) {
      return run.number < number_ || (run.number == number_ && run.column < column);
    };
    if (!next_) next_ = first_row(task_.runs, task_.run_count, before);
    for (; next_ != task_.runs + task_.run_count; ++next_) {
      if (before(*next_)) continue;
      if (next_->number != number_ || next_->column != column) break;
      visit(next_->top, next_->bottom);
    }
  }

 private:
  const MaskDrawing& task_;
  std::int64_t number_;
  const NumberedRun* next_ = nullptr;
};

// An element is one pixel of one crop.
template <class Real>
struct CropPixel : MaskCrops {
  C10_HOST_DEVICE void operator()(std::int64_t element) const {
    const std::int64_t crop = element / width / height;
    const auto row = static_cast<int>(element / width % height);
    const auto column = static_cast<int>(element % width);
    static_cast<Real*>(crops)[element] =
        is_in_a_polygon(crop, row, column) ? 1 : share_in_runs(crop, row, column);
  }

  C10_HOST_DEVICE Real share_in_runs(std::int64_t crop, int row, int column) const {
    const Corners<Real> box = static_cast<const Corners<Real>*>(boxes)[crop];
    const Real* extent = static_cast<const Real*>(extents) + 2 * crop;
    const RoiSide<Real> down({}, box.top, box.bottom, 1, height, static_cast<int>(extent[1]));
    const RoiSide<Real> across({}, box.left, box.right, 1, width, static_cast<int>(extent[0]));
    // Most runs cover all of the bin's rows, or none.
    int first = -1;
    int last = -1;
    Real of_all_rows = 0;
    down.for_each_pixel(row, [&](int y, Real weight) {
      if (first < 0) first = y;
      last = y;
      of_all_rows += weight;
    });
    Real share = 0;
    RunCursor cursor(*this, numbers[crop]);
    across.for_each_pixel(column, [&](int x, Real of_column) {
      cursor.for_each_in_column(x, [&](int top, int bottom) {
        if (top <= first && last < bottom) {
          share += of_column * of_all_rows;
        } else if (top <= last && first < bottom) {
          down.for_each_pixel(row, [&](int y, Real of_row) {
            if (top <= y && y < bottom) share += of_column * of_row;
          });
        }
      });
    });
    return share;
  }

  C10_HOST_DEVICE bool is_in_a_polygon(std::int64_t crop, int row, int column) const {
    const auto number = static_cast<double>(numbers[crop]);
    const Corners<Real> box = static_cast<const Corners<Real>*>(boxes)[crop];
    const double scale_x = static_cast<Real>(width) / std::max(box.right - box.left, Real{1});
    const double scale_y = static_cast<Real>(height) / std::max(box.bottom - box.top, Real{1});
    const NumberedCorner* end = corners + corner_count;
    const NumberedCorner* start =
        first_row(corners, corner_count,
                  [&](const NumberedCorner& corner) { return corner.number < number; });
    bool inside = false;
    for (const NumberedCorner* from = start; from != end && from->number == number; ++from) {
      const bool closes =
          from + 1 == end || from[1].number != number || from[1].polygon != from->polygon;
      const NumberedCorner* to = closes ? start : from + 1;
      const PolygonEdge edge((from->x - box.left) * scale_x, (from->y - box.top) * scale_y,
                             (to->x - box.left) * scale_x, (to->y - box.top) * scale_y);
      if (edge.first_column() <= column && column < edge.end_column() &&
          edge.row_at(column) <= row) {
        inside = !inside;
      }
      if (closes && inside) return true;
      if (closes) start = from + 1;
    }
    return false;
  }
};

// An element is one column of one picture.
struct SubsampleColumn : MaskSubsampling {
  C10_HOST_DEVICE void operator()(std::int64_t element) const {
    const std::int64_t picture = element / width;
    const auto column = static_cast<int>(element % width);
    const auto first_from = [&](int y) {
      return std::min((y - stride / 2 + stride - 1) / stride, height);
    };
    RunCursor(*this, numbers[picture])
        .for_each_in_column(column * stride + stride / 2, [&](int top, int bottom) {
          for (int row = first_from(top); row < first_from(bottom); ++row) {
            pixels[(picture * height + row) * width + column] = true;
          }
        });
  }
};

}  // namespace

void crop_masks(c10::Device device, const MaskCrops& task) {
  const std::int64_t pixels = task.count * task.height * task.width;
  if (task.dtype == c10::kDouble) {
    launch(device, pixels, 1024, CropPixel<double>{task});
  } else {
    launch(device, pixels, 1024, CropPixel<float>{task});
  }
}

void subsample_masks(c10::Device device, const MaskSubsampling& task) {
  launch(device, task.count * task.width, 1024, SubsampleColumn{task});
}

}  // namespace keel::kernels
