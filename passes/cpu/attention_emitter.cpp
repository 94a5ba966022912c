// Attention that never holds more than a block of scores.
//
// A task takes some rows through the keys, block by block. Each row keeps its greatest score so
// far, and sums relative to that, which are scaled down whenever it grows.

#include "passes/codegen/elementary.h"
#include "passes/cpu/attention_blocks.h"
#include "passes/cpu/lines.h"

namespace abele::passes::cpu {
namespace {

using codegen::Lanes;
using codegen::Span;
using codegen::Values;
using Block = AttentionBlocks::Block;
using Head = AttentionBlocks::Head;

/// A block's keys and values stay in the second-level cache, beside the task's rows.
constexpr int64_t kKeysPerBlock = 256;
/// Enough to repay transposing the keys, which each task does.
constexpr int64_t kBlocksPerTask = 5;

class AttentionEmitter {
 public:
  AttentionEmitter(CpuKernel& kernel, ir::AttentionOp op)
      : kernel_(kernel),
        b_(kernel.b),
        op_(op),
        a_(op.describe()),
        blocks_(kernel, a_, kKeysPerBlock),
        lanes_(kernel.lanes()),
        rows_per_task_(std::min(blocks_.rows(), kBlocksPerTask * blocks_.rows_per_block())),
        headroom_(1 / static_cast<double>(llvm::PowerOf2Ceil(a_.keys()))),
        queries_(blocks_.allocate(rows_per_task_, a_.key_size())),
        keys_(blocks_.allocate(a_.key_size(), blocks_.keys_per_block())),
        values_(blocks_.allocate(blocks_.keys_per_block(), a_.value_size())),
        scores_(blocks_.allocate(blocks_.rows_per_block(), blocks_.keys_per_block())),
        sums_(blocks_.allocate(rows_per_task_, a_.value_size())),
        peaks_(blocks_.allocate(rows_per_task_, lanes_)),
        totals_(blocks_.allocate(rows_per_task_, lanes_)) {}

  void emit() {
    const int64_t pieces = llvm::divideCeilSigned(blocks_.rows(), rows_per_task_);
    kernel_.for_each_task(a_.batch() * a_.groups() * pieces,
                          blocks_.instructions(a_.key_size() + a_.value_size()), [&](Index task) {
                            // Early and late rows take turns, since the late ones see more if the
                            // order is causal.
                            const Index turn = task % pieces;
                            const Index piece =
                                turn / 2 + turn % 2 * (Index(pieces - 1) - turn / 2 * 2);
                            emit_task(blocks_.head(task / pieces),
                                      Span::piece(piece, rows_per_task_, blocks_.rows()));
                          });
  }

 private:
  void emit_task(const Head& head, const Span& rows) {
    codegen::for_each(b_, rows.begin, rows.end, 1, [&](Index row) {
      const Index i = row - rows.begin;
      copy_line(kernel_, blocks_.query_line(a_.q, head, row), a_.key_size(), queries_.row(i));
      clear_line(kernel_, sums_.row(i), round_up(a_.value_size(), lanes_));
      clear_line(kernel_, totals_.row(i), lanes_);
      peaks_.row(i).store(blocks_.splat(kHiddenScore, lanes_).value());
    });

    const Matrix values = blocks_.key_lines(a_.v, head);
    const auto value_line = [&](Index key) { return values.row(key); };
    const Index overreach = blocks_.overreach({{a_.keys(), a_.value_size(), value_line}});
    blocks_.for_each_key_block([&](const Span& keys) {
      codegen::if_less(b_, keys.begin, blocks_.key_limit(rows.end - 1) + overreach, [&] {
        blocks_.transpose_keys(a_.k, head, keys, keys_);
        blocks_.copy_keys(a_.v, head, keys, values_);
        blocks_.for_each_block(rows, keys, overreach, [&](const Block& block) {
          add_block(head, block, block.first - rows.begin);
        });
      });
    });
    codegen::for_each(b_, rows.begin, rows.end, 1,
                      [&](Index row) { finish_row(head, row, row - rows.begin); });
  }

  /// `top` is where the block's rows start in the task's.
  void add_block(const Head& head, const Block& block, Index top) {
    blocks_.score(head, block, queries_.from_row(top), keys_, scores_);
    codegen::for_each(b_, 0, block.count, 1,
                      [&](Index i) { raise_peak(scores_.row(i), block.visible, top + i); });
    codegen::for_each(b_, 0, block.count, 1,
                      [&](Index i) { exponentiate(scores_.row(i), block.visible, top + i); });
    blocks_.multiply({scores_.start, 1, scores_.stride}, values_, block.visible,
                     sums_.rows_from(top), block.count, sums_.columns,
                     AttentionBlocks::Update::add);
  }

  /// What is taken off a row's scores. One that has seen nothing yet must not get inf - inf.
  static Lanes shift_for(Lanes peak) { return select(equal(peak, kHiddenScore), 0, peak); }

  /// A NaN is passed over here, and spoils the row's total later.
  void raise_peak(const Pointer& scores, Index count, Index row) {
    const auto greater = [](Lanes x, Lanes y) { return at_least(x, y); };
    const Lanes before = blocks_.load(peaks_.row(row), lanes_);
    const Values greatest =
        codegen::accumulate(b_, 0, count, lanes_, {before.value()}, [&](Index key, Values so_far) {
          return Values{greater({b_, so_far.front()}, blocks_.load(scores + key, lanes_)).value()};
        });
    const Lanes peak = blocks_.fold({b_, greatest.front()}, greater);
    peaks_.row(row).store(peak.value());
    if (a_.keys() <= blocks_.keys_per_block()) return;

    const Lanes fall = emit_exp(before - shift_for(peak));
    const auto scale = [&](const Pointer& sum) {
      sum.store((blocks_.load(sum, lanes_) * fall).value());
    };
    scale(totals_.row(row));
    codegen::for_each(b_, 0, sums_.columns, lanes_,
                      [&](Index column) { scale(sums_.row(row) + column); });
  }

  void exponentiate(const Pointer& scores, Index count, Index row) {
    const Lanes shift = shift_for(blocks_.load(peaks_.row(row), lanes_));
    const Values total = codegen::accumulate(
        b_, 0, count, lanes_, {blocks_.splat(0, lanes_).value()}, [&](Index key, Values so_far) {
          const Lanes weight = emit_exp(blocks_.load(scores + key, lanes_) - shift);
          (scores + key).store((weight * headroom_).value());
          return Values{(weight + Lanes(b_, so_far.front())).value()};
        });
    add_to(b_, totals_.row(row), total.front());
  }

  void finish_row(const Head& head, Index row, Index i) {
    const mlir::Value total =
        codegen::lane_of(b_, blocks_.sum_lanes(blocks_.load(totals_.row(i), lanes_)).value(), 0);
    if (CpuKernel::stores(op_.getPeak())) {
      blocks_.score_line(op_.getPeak(), head, row).store(peaks_.row(i).load(1));
    }
    if (CpuKernel::stores(op_.getTotal()))
      blocks_.score_line(op_.getTotal(), head, row).store(total);
    if (!CpuKernel::stores(op_.getOutput())) return;

    const Pointer output = blocks_.query_line(op_.getOutput(), head, row);
    codegen::for_each_vector(
        b_, Span::whole(a_.value_size()), lanes_, [&](Index column, int64_t width) {
          const Lanes divisor = Lanes(b_, codegen::stretch(b_, total, width)) * headroom_;
          const Lanes mean = blocks_.load(sums_.row(i) + column, width) / divisor;
          (output + column).store(select(equal(divisor, 0), 0, mean).value());
        });
  }

  CpuKernel& kernel_;
  codegen::ArithBuilder& b_;
  ir::AttentionOp op_;
  ir::Attention a_;
  AttentionBlocks blocks_;
  int64_t lanes_;
  int64_t rows_per_task_;
  /// A power of two on each weight, so that a sum overflows no sooner than the mean would.
  double headroom_;
  AttentionBlocks::Buffer queries_;
  /// Transposed.
  AttentionBlocks::Buffer keys_;
  AttentionBlocks::Buffer values_;
  AttentionBlocks::Buffer scores_;
  AttentionBlocks::Buffer sums_;
  /// A vector for each row: its peak in every lane, and its total spread over them.
  AttentionBlocks::Buffer peaks_;
  AttentionBlocks::Buffer totals_;
};

}  // namespace

void emit_attention(CpuKernel& kernel, ir::AttentionOp op) { AttentionEmitter(kernel, op).emit(); }

}  // namespace abele::passes::cpu
