#include <algorithm>
#include <cmath>

#include <ATen/ATen.h>

#include "models/clips/ffmpeg_handles.h"
#include "models/clips/video_writer.h"

namespace keel::clips {
namespace {

// The usual rates of frames divide it, and MPEG-4 allows no more than 65,535.
constexpr int kTicksASecond = 60'000;

void close_output(AVFormatContext** file) {
  avio_closep(&(*file)->pb);
  avformat_free_context(*file);
}

class Mp4Writer final : public VideoWriter {
 public:
  Mp4Writer(const fs::path& path, Size size, double rate)
      : path_(path),
        partial_(path.string() + ".partial"),
        ticks_a_frame_(std::max(std::lround(kTicksASecond / rate), 1L)) {
    AVFormatContext* file = nullptr;
    require(avformat_alloc_output_context2(&file, nullptr, "mp4", nullptr));
    file_.reset(file);
    open_encoder(size);
    stream_ = avformat_new_stream(file, nullptr);
    stream_->time_base = codec_->time_base;
    require(avcodec_parameters_from_context(stream_->codecpar, codec_.get()));
    frame_->format = codec_->pix_fmt;
    frame_->width = codec_->width;
    frame_->height = codec_->height;
    require(av_frame_get_buffer(frame_.get(), 0));
    require(avio_open(&file->pb, ("file:" + partial_.string()).c_str(), AVIO_FLAG_WRITE));
    require(avformat_write_header(file, nullptr));
  }
  Mp4Writer(const Mp4Writer&) = delete;
  Mp4Writer& operator=(const Mp4Writer&) = delete;
  ~Mp4Writer() override {
    std::error_code absent;
    fs::remove(partial_, absent);
  }

  void add(const at::Tensor& pixels, double seconds) override {
    const auto height = static_cast<int>(pixels.size(0));
    scaler_.reset(sws_getCachedContext(scaler_.release(), static_cast<int>(pixels.size(1)), height,
                                       AV_PIX_FMT_BGR24, frame_->width, frame_->height,
                                       codec_->pix_fmt, SWS_BICUBIC, nullptr, nullptr, nullptr));
    require(scaler_ ? av_frame_make_writable(frame_.get()) : AVERROR(EINVAL));
    // The vector code of sws_scale reads past the end of a row.
    const at::Tensor padded = at::constant_pad_nd(pixels, {0, 0, 0, 0, 0, 1}).contiguous();
    const std::array<const std::uint8_t*, 4> planes{padded.const_data_ptr<std::uint8_t>()};
    const std::array<int, 4> strides{static_cast<int>(padded.stride(0))};
    require(sws_scale(scaler_.get(), planes.data(), strides.data(), 0, height, frame_->data,
                      frame_->linesize));
    frame_->pts = last_tick_ = std::max(std::lround(seconds * kTicksASecond), last_tick_ + 1);
    encode(frame_.get());
  }

  void finish() override {
    encode(nullptr);
    require(av_write_trailer(file_.get()));
    require(avio_closep(&file_->pb));
    fs::rename(partial_, path_);
  }

 private:
  void require(int status) const {
    if (status < 0) throw ResourceError("{}: cannot write: {}", path_.string(), reason_for(status));
  }

  void open_encoder(Size size) {
    constexpr std::int64_t kPixelsABit = 4;
    const AVCodec* codec = avcodec_find_encoder(file_->oformat->video_codec);
    require(codec ? 0 : AVERROR_ENCODER_NOT_FOUND);
    codec_.reset(avcodec_alloc_context3(codec));
    codec_->width = static_cast<int>(size.width + size.width % 2);
    codec_->height = static_cast<int>(size.height + size.height % 2);
    codec_->pix_fmt = AV_PIX_FMT_YUV420P;
    codec_->colorspace = AVCOL_SPC_SMPTE170M;  // What sws_scale converts to.
    codec_->time_base = {1, kTicksASecond};
    codec_->framerate = {kTicksASecond, static_cast<int>(ticks_a_frame_)};
    codec_->bit_rate = size.width * size.height * kTicksASecond / ticks_a_frame_ / kPixelsABit;
    codec_->flags |= AV_CODEC_FLAG_GLOBAL_HEADER;
    AVDictionary* settings = nullptr;
    av_dict_set(&settings, "preset", "veryfast", 0);
    const int status = avcodec_open2(codec_.get(), codec, &settings);
    av_dict_free(&settings);
    require(status);
  }

  // Null ends the video.
  void encode(const AVFrame* frame) {
    require(avcodec_send_frame(codec_.get(), frame));
    for (;;) {
      const int status = avcodec_receive_packet(codec_.get(), packet_.get());
      if (status == AVERROR(EAGAIN) || status == AVERROR_EOF) return;
      require(status);
      packet_->duration = ticks_a_frame_;
      av_packet_rescale_ts(packet_.get(), codec_->time_base, stream_->time_base);
      require(av_interleaved_write_frame(file_.get(), packet_.get()));
    }
  }

  fs::path path_;
  fs::path partial_;
  std::int64_t ticks_a_frame_;
  std::int64_t last_tick_ = -1;
  Owned<AVFormatContext, close_output> file_;
  AVStream* stream_ = nullptr;
  Owned<AVCodecContext, avcodec_free_context> codec_;
  Owned<AVPacket, av_packet_free> packet_{av_packet_alloc()};
  Owned<AVFrame, av_frame_free> frame_{av_frame_alloc()};
  Scaler scaler_{nullptr, sws_freeContext};
};

}  // namespace

std::unique_ptr<VideoWriter> write_video(const fs::path& path, Size size, double frames_a_second) {
  return std::make_unique<Mp4Writer>(path, size, frames_a_second);
}

}  // namespace keel::clips
