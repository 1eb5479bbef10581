// The assignment problem by shortest augmenting paths: Jonker and Volgenant, 1987, "A Shortest
// Augmenting Path Algorithm for Dense and Sparse Linear Assignment Problems".
#include "models/ops/boxes/hungarian_kernel.h"

#include <algorithm>
#include <limits>

#include "models/ops/launch.h"

namespace keel::kernels {
namespace {

// One problem. Its rows are the real objects or the candidates, whichever are fewer, and its
// columns are the others. Every row gets a column.
class AssignmentProblem {
 public:
  C10_HOST_DEVICE AssignmentProblem(const OneToOne& task, std::int64_t number)
      : candidates_(task.candidates),
        room_(std::max(task.objects, task.candidates)),
        costs_(task.costs + number * task.objects * candidates_),
        row_prices_(task.reals + number * OneToOne::kRealsEach * room_),
        column_prices_(row_prices_ + room_),
        distances_(column_prices_ + room_),
        objects_(task.wholes + number * OneToOne::kWholesEach * room_),
        row_of_column_(objects_ + room_),
        column_of_row_(row_of_column_ + room_),
        reached_from_(column_of_row_ + room_),
        queue_(reached_from_ + room_) {
    for (std::int64_t object = 0; object < task.objects; ++object) {
      if (task.is_real[number * task.objects + object]) objects_[real_objects_++] = object;
    }
  }

  C10_HOST_DEVICE void solve(std::int64_t* matches) {
    for (std::int64_t i = 0; i < columns(); ++i) {
      row_prices_[i] = column_prices_[i] = 0;
      row_of_column_[i] = column_of_row_[i] = -1;
    }
    for (std::int64_t row = 0; row < rows(); ++row) add_row(row);
    for (std::int64_t row = 0; row < rows(); ++row) {
      const std::int64_t column = column_of_row_[row];
      matches[rows_are_objects() ? column : row] = objects_[rows_are_objects() ? row : column];
    }
  }

 private:
  C10_HOST_DEVICE bool rows_are_objects() const { return real_objects_ <= candidates_; }
  C10_HOST_DEVICE std::int64_t rows() const { return std::min(real_objects_, candidates_); }
  C10_HOST_DEVICE std::int64_t columns() const { return std::max(real_objects_, candidates_); }
  C10_HOST_DEVICE double cost(std::int64_t row, std::int64_t column) const {
    return rows_are_objects() ? costs_[objects_[row] * candidates_ + column]
                              : costs_[objects_[column] * candidates_ + row];
  }

  // Dijkstra's search from the new row to the nearest free column. The columns that are settled
  // move to the front of the queue.
  C10_HOST_DEVICE void add_row(std::int64_t start) {
    for (std::int64_t column = 0; column < columns(); ++column) {
      queue_[column] = column;
      distances_[column] = std::numeric_limits<double>::infinity();
    }
    std::int64_t settled = 0;
    double reach = 0;
    for (std::int64_t row = start; row >= 0; row = row_of_column_[queue_[settled++]]) {
      std::int64_t nearest = settled;
      for (std::int64_t i = settled; i < columns(); ++i) {
        const std::int64_t column = queue_[i];
        const double distance =
            reach + cost(row, column) - row_prices_[row] - column_prices_[column];
        if (distance < distances_[column]) {
          distances_[column] = distance;
          reached_from_[column] = row;
        }
        // Among equals a free column is best, since it ends the search.
        const double least = distances_[queue_[nearest]];
        if (distances_[column] < least ||
            (distances_[column] == least && row_of_column_[column] < 0)) {
          nearest = i;
        }
      }
      const std::int64_t column = queue_[nearest];
      queue_[nearest] = queue_[settled];
      queue_[settled] = column;
      reach = distances_[column];
    }

    row_prices_[start] += reach;
    for (std::int64_t i = 0; i + 1 < settled; ++i) {
      const std::int64_t column = queue_[i];
      row_prices_[row_of_column_[column]] += reach - distances_[column];
      column_prices_[column] -= reach - distances_[column];
    }
    for (std::int64_t column = queue_[settled - 1]; column >= 0;) {
      const std::int64_t row = reached_from_[column];
      const std::int64_t given_up = column_of_row_[row];
      row_of_column_[column] = row;
      column_of_row_[row] = column;
      column = given_up;
    }
  }

  std::int64_t candidates_;
  std::int64_t room_;
  const double* costs_;
  double* row_prices_;
  double* column_prices_;
  double* distances_;
  std::int64_t* objects_;
  std::int64_t* row_of_column_;
  std::int64_t* column_of_row_;
  std::int64_t* reached_from_;
  std::int64_t* queue_;
  std::int64_t real_objects_ = 0;
};

struct SolveEach : OneToOne {
  C10_HOST_DEVICE void operator()(std::int64_t problem) const {
    AssignmentProblem(*this, problem).solve(matches + problem * candidates);
  }
};

}  // namespace

void match_one_to_one(c10::Device device, const OneToOne& task) {
  launch(device, task.problems, 1, SolveEach{task});
}

}  // namespace keel::kernels
