<?xml version="1.0" encoding="UTF-8"?>
<target format="1" name="ve2">
  <description>AMD Versal AI Edge Gen 2 (planning only: no board binary)</description>
  <cpu name="host"/>
  <planning family="ve2"/>

  <!-- The operator table of Vitis AI 6.2, as far as Sin. Its FP32 column runs as BF16. -->
  <operators types="bf16 fp16 int8" basis="documented">
    Abs Add And AveragePool BatchNormalization BitwiseAnd BitwiseNot BitwiseOr BitwiseXor Cast Ceil Clip Concat
    ConstantOfShape Cos DepthToSpace Div Einsum Elu Equal Erf Exp Expand Flatten Floor Gather Gelu
    GlobalAveragePool Greater GreaterOrEqual HardSigmoid HardSwish Identity InstanceNormalization
    LayerNormalization LeakyRelu Less LessOrEqual Log LogSoftmax Max MaxPool Min Mish Mul Neg Not Or Pad Pow
    QuickGelu RMSLayerNormalization Range Reciprocal ReduceL1 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean
    ReduceMin ReduceSum ReduceSumSquare Relu Reshape Resize Round Scaler ScatterND Shape SiLU Sigmoid Sign Sin
  </operators>
  <operators types="bf16 fp16" basis="documented">CumSum GridSample PRelu ReduceL2 Selu</operators>
  <operators types="bf16 int8" basis="documented">ConvTranspose</operators>
  <operators types="bf16" basis="documented">Attention</operators>

  <!-- AMD's examples offload convolutions and matrix products, though the rows above lack them. The rest are
       ONNX's names for two rows above, and the common operators that sort after Sin. -->
  <operators types="bf16 fp16 int8 int16" basis="inferred">
    Conv Gemm MatMul RMSNormalization Swish Slice Softmax SpaceToDepth Split Sqrt Squeeze Sub Sum Tanh Tile
    Transpose Unsqueeze Upsample Where Xor
  </operators>

  <!-- The table has no 16-bit column, so these are the layers that 16-bit networks are made of. -->
  <operators types="int16" basis="inferred">
    Abs Add AveragePool BatchNormalization Cast Clip Concat ConvTranspose DepthToSpace Div Elu Erf Exp Expand
    Flatten Gather Gelu GlobalAveragePool HardSigmoid HardSwish InstanceNormalization LayerNormalization
    LeakyRelu LogSoftmax Max MaxPool Min Mish Mul Neg Pad Pow Reciprocal ReduceMax ReduceMean ReduceMin ReduceSum
    Relu Reshape Resize Sigmoid
  </operators>
</target>
