#pragma once

// Layers, and the modules that hold their parameters.

#include "abele/nn/attention.h"
#include "abele/nn/gradients.h"
#include "abele/nn/init.h"
#include "abele/nn/layers.h"
#include "abele/nn/link.h"
#include "abele/nn/lora.h"
#include "abele/nn/mode.h"
#include "abele/nn/module.h"
#include "abele/nn/norms.h"
#include "abele/nn/parameter.h"
#include "abele/nn/quantise.h"
#include "abele/nn/recurrent.h"
#include "abele/nn/sequential.h"
