// The simulator's memory, streams and events. Its operators are in simulator_kernels.cpp.

#include "tests/support/simulator.h"

#include <map>
#include <mutex>

#include <ATen/detail/PrivateUse1HooksInterface.h>
#include <c10/core/CachingDeviceAllocator.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>
#include <c10/util/ScopeExit.h>

#include "runtime/device/graph.h"
#include "tests/support/simulator_queue.h"

namespace keel::simulator {
namespace {

constexpr auto kType = c10::kPrivateUse1;
constexpr std::size_t kCapacity = 1U << 30U;
constexpr std::align_val_t kAlignment{64};

thread_local c10::StreamId current_stream = 0;

// Device memory, or page-locked memory on the host. A new block is filled with NaN.
template <c10::DeviceType kPlace>
class Memory final : public c10::DeviceAllocator {
 public:
  static Memory& instance() {
    static auto* const memory = new Memory;
    return *memory;
  }

  c10::DataPtr allocate(std::size_t bytes) override {
    void* data = std::memset(operator new(bytes, kAlignment), 0xff, bytes);
    const std::scoped_lock lock(mutex_);
    blocks_[data] = bytes;
    statistics_.allocated_bytes[0].increase(bytes);
    return {data, data, release, c10::Device(kPlace, kPlace == kType ? 0 : -1)};
  }

  bool holds(const void* data) {
    const std::scoped_lock lock(mutex_);
    return blocks_.contains(data);
  }

  void copy_data(void* to, const void* from, std::size_t bytes) const override {
    default_copy_data(to, from, bytes);
  }
  c10::CachingDeviceAllocator::DeviceStats getDeviceStats(c10::DeviceIndex /*index*/) override {
    const std::scoped_lock lock(mutex_);
    return statistics_;
  }
  std::pair<std::size_t, std::size_t> getMemoryInfo(c10::DeviceIndex index) override {
    return {kCapacity - getDeviceStats(index).allocated_bytes[0].current, kCapacity};
  }
  bool initialized() override { return true; }
  void emptyCache(c10::MempoolId_t /*pool*/) override {}
  void recordStream(const c10::DataPtr& /*data*/, c10::Stream /*stream*/) override {}
  void resetAccumulatedStats(c10::DeviceIndex /*index*/) override {}
  void resetPeakStats(c10::DeviceIndex /*index*/) override {
    const std::scoped_lock lock(mutex_);
    statistics_.allocated_bytes[0].reset_peak();
  }

 private:
  static void release(void* data) {
    Memory& memory = instance();
    const std::scoped_lock lock(memory.mutex_);
    memory.statistics_.allocated_bytes[0].decrease(memory.blocks_.extract(data).mapped());
    operator delete(data, kAlignment);
  }

  std::mutex mutex_;
  std::map<const void*, std::size_t> blocks_;
  c10::CachingDeviceAllocator::DeviceStats statistics_;
};

struct Event {
  void deliver() {
    for (const auto& copy : std::exchange(copies, {})) copy();
  }

  std::vector<std::function<void()>> copies;
  std::int64_t kernels_before = 0;
  bool is_stuck = false;
};

class Streams final : public c10::impl::NoOpDeviceGuardImpl<kType> {
 public:
  c10::Device getDevice() const override { return {kType, 0}; }
  c10::Device exchangeDevice(c10::Device /*device*/) const override { return getDevice(); }

  c10::Stream getStream(c10::Device /*device*/) const noexcept override {
    return stream(current_stream);
  }
  c10::Stream getStreamFromGlobalPool(c10::Device /*device*/, bool /*urgent*/) const override {
    return stream(1);
  }
  c10::Stream exchangeStream(c10::Stream next) const noexcept override {
    return stream(std::exchange(current_stream, next.id()));
  }
  void synchronizeStream(const c10::Stream& /*stream*/) const override { ++queue().stalls; }
  void synchronizeDevice(c10::DeviceIndex /*index*/) const override { ++queue().stalls; }

  void record(void** event, const c10::Stream& /*stream*/, c10::DeviceIndex index,
              c10::EventFlag /*flag*/) const override {
    destroyEvent(*event, index);
    *event = new Event{std::exchange(queue().held_copies, {}), queue().kernels, queue().is_stuck};
  }
  void block(void* event, const c10::Stream& /*stream*/) const override {
    static_cast<Event*>(event)->deliver();
  }
  // Waiting is a stall unless the device has about a forward pass to go on with.
  void synchronizeEvent(void* event) const override {
    constexpr std::int64_t kEnoughKernels = 200;
    auto& awaited = *static_cast<Event*>(event);
    if (awaited.is_stuck) queue().is_aborted.wait(false);
    awaited.deliver();
    if (queue().kernels - awaited.kernels_before < kEnoughKernels) ++queue().stalls;
  }
  void destroyEvent(void* event, c10::DeviceIndex /*index*/) const noexcept override {
    delete static_cast<Event*>(event);
  }

 private:
  c10::Stream stream(c10::StreamId id) const {
    return c10::Stream(c10::Stream::UNSAFE, getDevice(), id);
  }
};

class Hooks final : public at::PrivateUse1HooksInterface {
 public:
  bool isBuilt() const override { return true; }
  bool isAvailable() const override { return true; }
  bool hasPrimaryContext(c10::DeviceIndex /*index*/) const override { return true; }
  bool isPinnedPtr(const void* data) const override {
    return Memory<c10::kCPU>::instance().holds(data);
  }
  c10::Allocator* getPinnedMemoryAllocator() const override {
    return &Memory<c10::kCPU>::instance();
  }
};

Graph record_graph(c10::Device /*device*/, c10::MempoolId_t& /*pool*/,
                   const std::function<void()>& work) {
  std::vector<std::function<void()>> kernels;
  const std::int64_t stalls_before = queue().stalls;
  queue().recording = &kernels;
  const auto stop = c10::make_scope_exit([] { queue().recording = nullptr; });
  work();
  TORCH_CHECK(queue().stalls == stalls_before, "a graph cannot wait for the device");
  if (is_faulty("graph")) kernels.resize(kernels.size() * 3 / 4);
  return [kernels] {
    const std::int64_t launches_before = queue().launches;
    for (const auto& kernel : kernels) kernel();
    queue().launches = launches_before + 1;
  };
}

}  // namespace

Queue& queue() {
  static Queue instance;
  return instance;
}

bool on_copy_stream() { return current_stream != 0; }

bool is_faulty(std::string_view part) {
  static const char* const faulty = std::getenv("KEEL_SIM_FAULT");
  return faulty && part == faulty;
}

std::int64_t stalls() { return queue().stalls; }

std::int64_t launches() { return queue().launches; }

void install() {
  graph_recorder(kType) = record_graph;
  c10::register_privateuse1_backend("sim");
  c10::SetAllocator(kType, &Memory<kType>::instance());
  static const c10::impl::DeviceGuardImplRegistrar streams(kType, new Streams);
  at::RegisterPrivateUse1HooksInterface(new Hooks);
  register_kernels();
  register_link();
}

}  // namespace keel::simulator
