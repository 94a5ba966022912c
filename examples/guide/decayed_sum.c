// The kernel of custom_op: y[i] = x[i] + decay * y[i - 1], or with `reverse`, y[i + 1].

#include <abele/kernel.h>

int decayed_sum(const AbeleCall* call) {
  const AbeleBuffer* input = &call->inputs[0];
  if (input->dtype != ABELE_FLOAT32 || input->rank != 1) {
    return abele_fail(call, "expected a vector of float32");
  }
  const float decay = (float)abele_attribute(call, "decay")->reals[0];
  const int64_t reverse = abele_attribute(call, "reverse")->integers[0];

  const float* x = input->data;
  float* y = call->outputs[0].data;
  float sum = 0;
  for (int64_t step = 0; step < input->count; ++step) {
    const int64_t i = reverse ? input->count - 1 - step : step;
    y[i] = sum = x[i] + decay * sum;
  }
  return 0;
}

ABELE_EXPORT_KERNELS({"decayed_sum", "cpu", decayed_sum})
