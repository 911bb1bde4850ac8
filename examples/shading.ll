; ModuleID = 'examples/src/shading.hip'
source_filename = "examples/src/shading.hip"
target datalayout = "e-m:e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p7:160:256:256:32-p8:128:128:128:48-p9:192:256:256:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1-ni:7:8:9"
target triple = "amdgcn-amd-amdhsa"

@__hip_cuid_ = addrspace(1) global i8 0
@llvm.compiler.used = appending addrspace(1) global [1 x ptr] [ptr addrspacecast (ptr addrspace(1) @__hip_cuid_ to ptr)], section "llvm.metadata"

; Function Attrs: mustprogress nofree norecurse nosync nounwind willreturn memory(read, argmem: readwrite, inaccessiblemem: none)
define protected amdgpu_kernel void @_ZN7shading5shadeEPKDv4_fS2_S2_PS0_(ptr addrspace(1) noundef %0, ptr addrspace(1) noundef readonly nocapture %1, ptr addrspace(1) noundef readonly nocapture %2, ptr addrspace(1) noundef writeonly nocapture %3) local_unnamed_addr #0 {
  %5 = ptrtoint ptr addrspace(1) %0 to i64
  %6 = inttoptr i64 %5 to ptr
  %7 = tail call noundef i32 @llvm.amdgcn.workgroup.id.x()
  %8 = shl i32 %7, 7
  %9 = tail call noundef range(i32 0, 1024) i32 @llvm.amdgcn.workitem.id.x()
  %10 = add i32 %8, %9
  %11 = zext i32 %10 to i64
  %12 = getelementptr inbounds nuw <4 x float>, ptr addrspace(1) %1, i64 %11
  %13 = load <4 x float>, ptr addrspace(1) %12, align 16
  %14 = getelementptr inbounds nuw <4 x float>, ptr addrspace(1) %2, i64 %11
  %15 = load <4 x float>, ptr addrspace(1) %14, align 16
  %16 = tail call contract fastcc noundef <4 x float> @_ZN7shadingL5lightEPKDv4_fS0_S0_(ptr noundef %6, <4 x float> noundef %13, <4 x float> noundef %15) #5
  %17 = getelementptr inbounds nuw <4 x float>, ptr addrspace(1) %3, i64 %11
  store <4 x float> %16, ptr addrspace(1) %17, align 16
  ret void
}

; Function Attrs: mustprogress nofree noinline norecurse nosync nounwind willreturn memory(argmem: read)
define internal fastcc noundef <4 x float> @_ZN7shadingL5lightEPKDv4_fS0_S0_(ptr noundef readonly nocapture %0, <4 x float> noundef %1, <4 x float> noundef %2) unnamed_addr #1 {
  %4 = extractelement <4 x float> %2, i64 0
  %5 = extractelement <4 x float> %2, i64 1
  %6 = extractelement <4 x float> %2, i64 2
  %7 = load <4 x float>, ptr %0, align 16
  %8 = fsub contract <4 x float> %7, %1
  %9 = extractelement <4 x float> %8, i64 0
  %10 = fmul contract float %9, %9
  %11 = extractelement <4 x float> %8, i64 1
  %12 = fmul contract float %11, %11
  %13 = fadd contract float %10, %12
  %14 = extractelement <4 x float> %8, i64 2
  %15 = fmul contract float %14, %14
  %16 = fadd contract float %15, %13
  %17 = fmul contract float %4, %9
  %18 = fmul contract float %5, %11
  %19 = fadd contract float %17, %18
  %20 = fmul contract float %6, %14
  %21 = fadd contract float %20, %19
  %22 = tail call contract float @llvm.amdgcn.rsq.f32(float %16)
  %23 = fmul contract float %21, %22
  %24 = tail call contract float @llvm.maxnum.f32(float %23, float 0.000000e+00)
  %25 = getelementptr inbounds nuw i8, ptr %0, i64 16
  %26 = load <4 x float>, ptr %25, align 16
  %27 = insertelement <4 x float> poison, float %24, i64 0
  %28 = shufflevector <4 x float> %27, <4 x float> poison, <4 x i32> zeroinitializer
  %29 = fmul contract <4 x float> %26, %28
  %30 = extractelement <4 x float> %7, i64 3
  %31 = tail call contract fastcc noundef float @_ZN7shadingL7falloffEff(float noundef %16, float noundef %30) #5
  %32 = insertelement <4 x float> poison, float %31, i64 0
  %33 = shufflevector <4 x float> %32, <4 x float> poison, <4 x i32> zeroinitializer
  %34 = fmul contract <4 x float> %33, %29
  %35 = fadd contract <4 x float> %34, zeroinitializer
  %36 = getelementptr inbounds nuw i8, ptr %0, i64 32
  %37 = load <4 x float>, ptr %36, align 16
  %38 = fsub contract <4 x float> %37, %1
  %39 = extractelement <4 x float> %38, i64 0
  %40 = fmul contract float %39, %39
  %41 = extractelement <4 x float> %38, i64 1
  %42 = fmul contract float %41, %41
  %43 = fadd contract float %40, %42
  %44 = extractelement <4 x float> %38, i64 2
  %45 = fmul contract float %44, %44
  %46 = fadd contract float %45, %43
  %47 = fmul contract float %4, %39
  %48 = fmul contract float %5, %41
  %49 = fadd contract float %47, %48
  %50 = fmul contract float %6, %44
  %51 = fadd contract float %50, %49
  %52 = tail call contract float @llvm.amdgcn.rsq.f32(float %46)
  %53 = fmul contract float %51, %52
  %54 = tail call contract float @llvm.maxnum.f32(float %53, float 0.000000e+00)
  %55 = getelementptr inbounds nuw i8, ptr %0, i64 48
  %56 = load <4 x float>, ptr %55, align 16
  %57 = insertelement <4 x float> poison, float %54, i64 0
  %58 = shufflevector <4 x float> %57, <4 x float> poison, <4 x i32> zeroinitializer
  %59 = fmul contract <4 x float> %56, %58
  %60 = extractelement <4 x float> %37, i64 3
  %61 = tail call contract fastcc noundef float @_ZN7shadingL7falloffEff(float noundef %46, float noundef %60) #5
  %62 = insertelement <4 x float> poison, float %61, i64 0
  %63 = shufflevector <4 x float> %62, <4 x float> poison, <4 x i32> zeroinitializer
  %64 = fmul contract <4 x float> %63, %59
  %65 = fadd contract <4 x float> %35, %64
  %66 = getelementptr inbounds nuw i8, ptr %0, i64 64
  %67 = load <4 x float>, ptr %66, align 16
  %68 = fsub contract <4 x float> %67, %1
  %69 = extractelement <4 x float> %68, i64 0
  %70 = fmul contract float %69, %69
  %71 = extractelement <4 x float> %68, i64 1
  %72 = fmul contract float %71, %71
  %73 = fadd contract float %70, %72
  %74 = extractelement <4 x float> %68, i64 2
  %75 = fmul contract float %74, %74
  %76 = fadd contract float %75, %73
  %77 = fmul contract float %4, %69
  %78 = fmul contract float %5, %71
  %79 = fadd contract float %77, %78
  %80 = fmul contract float %6, %74
  %81 = fadd contract float %80, %79
  %82 = tail call contract float @llvm.amdgcn.rsq.f32(float %76)
  %83 = fmul contract float %81, %82
  %84 = tail call contract float @llvm.maxnum.f32(float %83, float 0.000000e+00)
  %85 = getelementptr inbounds nuw i8, ptr %0, i64 80
  %86 = load <4 x float>, ptr %85, align 16
  %87 = insertelement <4 x float> poison, float %84, i64 0
  %88 = shufflevector <4 x float> %87, <4 x float> poison, <4 x i32> zeroinitializer
  %89 = fmul contract <4 x float> %86, %88
  %90 = extractelement <4 x float> %67, i64 3
  %91 = tail call contract fastcc noundef float @_ZN7shadingL7falloffEff(float noundef %76, float noundef %90) #5
  %92 = insertelement <4 x float> poison, float %91, i64 0
  %93 = shufflevector <4 x float> %92, <4 x float> poison, <4 x i32> zeroinitializer
  %94 = fmul contract <4 x float> %93, %89
  %95 = fadd contract <4 x float> %65, %94
  %96 = getelementptr inbounds nuw i8, ptr %0, i64 96
  %97 = load <4 x float>, ptr %96, align 16
  %98 = fsub contract <4 x float> %97, %1
  %99 = extractelement <4 x float> %98, i64 0
  %100 = fmul contract float %99, %99
  %101 = extractelement <4 x float> %98, i64 1
  %102 = fmul contract float %101, %101
  %103 = fadd contract float %100, %102
  %104 = extractelement <4 x float> %98, i64 2
  %105 = fmul contract float %104, %104
  %106 = fadd contract float %105, %103
  %107 = fmul contract float %4, %99
  %108 = fmul contract float %5, %101
  %109 = fadd contract float %107, %108
  %110 = fmul contract float %6, %104
  %111 = fadd contract float %110, %109
  %112 = tail call contract float @llvm.amdgcn.rsq.f32(float %106)
  %113 = fmul contract float %111, %112
  %114 = tail call contract float @llvm.maxnum.f32(float %113, float 0.000000e+00)
  %115 = getelementptr inbounds nuw i8, ptr %0, i64 112
  %116 = load <4 x float>, ptr %115, align 16
  %117 = insertelement <4 x float> poison, float %114, i64 0
  %118 = shufflevector <4 x float> %117, <4 x float> poison, <4 x i32> zeroinitializer
  %119 = fmul contract <4 x float> %116, %118
  %120 = extractelement <4 x float> %97, i64 3
  %121 = tail call contract fastcc noundef float @_ZN7shadingL7falloffEff(float noundef %106, float noundef %120) #5
  %122 = insertelement <4 x float> poison, float %121, i64 0
  %123 = shufflevector <4 x float> %122, <4 x float> poison, <4 x i32> zeroinitializer
  %124 = fmul contract <4 x float> %123, %119
  %125 = fadd contract <4 x float> %95, %124
  %126 = getelementptr inbounds nuw i8, ptr %0, i64 128
  %127 = load <4 x float>, ptr %126, align 16
  %128 = fsub contract <4 x float> %127, %1
  %129 = extractelement <4 x float> %128, i64 0
  %130 = fmul contract float %129, %129
  %131 = extractelement <4 x float> %128, i64 1
  %132 = fmul contract float %131, %131
  %133 = fadd contract float %130, %132
  %134 = extractelement <4 x float> %128, i64 2
  %135 = fmul contract float %134, %134
  %136 = fadd contract float %135, %133
  %137 = fmul contract float %4, %129
  %138 = fmul contract float %5, %131
  %139 = fadd contract float %137, %138
  %140 = fmul contract float %6, %134
  %141 = fadd contract float %140, %139
  %142 = tail call contract float @llvm.amdgcn.rsq.f32(float %136)
  %143 = fmul contract float %141, %142
  %144 = tail call contract float @llvm.maxnum.f32(float %143, float 0.000000e+00)
  %145 = getelementptr inbounds nuw i8, ptr %0, i64 144
  %146 = load <4 x float>, ptr %145, align 16
  %147 = insertelement <4 x float> poison, float %144, i64 0
  %148 = shufflevector <4 x float> %147, <4 x float> poison, <4 x i32> zeroinitializer
  %149 = fmul contract <4 x float> %146, %148
  %150 = extractelement <4 x float> %127, i64 3
  %151 = tail call contract fastcc noundef float @_ZN7shadingL7falloffEff(float noundef %136, float noundef %150) #5
  %152 = insertelement <4 x float> poison, float %151, i64 0
  %153 = shufflevector <4 x float> %152, <4 x float> poison, <4 x i32> zeroinitializer
  %154 = fmul contract <4 x float> %153, %149
  %155 = fadd contract <4 x float> %125, %154
  %156 = getelementptr inbounds nuw i8, ptr %0, i64 160
  %157 = load <4 x float>, ptr %156, align 16
  %158 = fsub contract <4 x float> %157, %1
  %159 = extractelement <4 x float> %158, i64 0
  %160 = fmul contract float %159, %159
  %161 = extractelement <4 x float> %158, i64 1
  %162 = fmul contract float %161, %161
  %163 = fadd contract float %160, %162
  %164 = extractelement <4 x float> %158, i64 2
  %165 = fmul contract float %164, %164
  %166 = fadd contract float %165, %163
  %167 = fmul contract float %4, %159
  %168 = fmul contract float %5, %161
  %169 = fadd contract float %167, %168
  %170 = fmul contract float %6, %164
  %171 = fadd contract float %170, %169
  %172 = tail call contract float @llvm.amdgcn.rsq.f32(float %166)
  %173 = fmul contract float %171, %172
  %174 = tail call contract float @llvm.maxnum.f32(float %173, float 0.000000e+00)
  %175 = getelementptr inbounds nuw i8, ptr %0, i64 176
  %176 = load <4 x float>, ptr %175, align 16
  %177 = insertelement <4 x float> poison, float %174, i64 0
  %178 = shufflevector <4 x float> %177, <4 x float> poison, <4 x i32> zeroinitializer
  %179 = fmul contract <4 x float> %176, %178
  %180 = extractelement <4 x float> %157, i64 3
  %181 = tail call contract fastcc noundef float @_ZN7shadingL7falloffEff(float noundef %166, float noundef %180) #5
  %182 = insertelement <4 x float> poison, float %181, i64 0
  %183 = shufflevector <4 x float> %182, <4 x float> poison, <4 x i32> zeroinitializer
  %184 = fmul contract <4 x float> %183, %179
  %185 = fadd contract <4 x float> %155, %184
  %186 = getelementptr inbounds nuw i8, ptr %0, i64 192
  %187 = load <4 x float>, ptr %186, align 16
  %188 = fsub contract <4 x float> %187, %1
  %189 = extractelement <4 x float> %188, i64 0
  %190 = fmul contract float %189, %189
  %191 = extractelement <4 x float> %188, i64 1
  %192 = fmul contract float %191, %191
  %193 = fadd contract float %190, %192
  %194 = extractelement <4 x float> %188, i64 2
  %195 = fmul contract float %194, %194
  %196 = fadd contract float %195, %193
  %197 = fmul contract float %4, %189
  %198 = fmul contract float %5, %191
  %199 = fadd contract float %197, %198
  %200 = fmul contract float %6, %194
  %201 = fadd contract float %200, %199
  %202 = tail call contract float @llvm.amdgcn.rsq.f32(float %196)
  %203 = fmul contract float %201, %202
  %204 = tail call contract float @llvm.maxnum.f32(float %203, float 0.000000e+00)
  %205 = getelementptr inbounds nuw i8, ptr %0, i64 208
  %206 = load <4 x float>, ptr %205, align 16
  %207 = insertelement <4 x float> poison, float %204, i64 0
  %208 = shufflevector <4 x float> %207, <4 x float> poison, <4 x i32> zeroinitializer
  %209 = fmul contract <4 x float> %206, %208
  %210 = extractelement <4 x float> %187, i64 3
  %211 = tail call contract fastcc noundef float @_ZN7shadingL7falloffEff(float noundef %196, float noundef %210) #5
  %212 = insertelement <4 x float> poison, float %211, i64 0
  %213 = shufflevector <4 x float> %212, <4 x float> poison, <4 x i32> zeroinitializer
  %214 = fmul contract <4 x float> %213, %209
  %215 = fadd contract <4 x float> %185, %214
  %216 = getelementptr inbounds nuw i8, ptr %0, i64 224
  %217 = load <4 x float>, ptr %216, align 16
  %218 = fsub contract <4 x float> %217, %1
  %219 = extractelement <4 x float> %218, i64 0
  %220 = fmul contract float %219, %219
  %221 = extractelement <4 x float> %218, i64 1
  %222 = fmul contract float %221, %221
  %223 = fadd contract float %220, %222
  %224 = extractelement <4 x float> %218, i64 2
  %225 = fmul contract float %224, %224
  %226 = fadd contract float %225, %223
  %227 = fmul contract float %4, %219
  %228 = fmul contract float %5, %221
  %229 = fadd contract float %227, %228
  %230 = fmul contract float %6, %224
  %231 = fadd contract float %230, %229
  %232 = tail call contract float @llvm.amdgcn.rsq.f32(float %226)
  %233 = fmul contract float %231, %232
  %234 = tail call contract float @llvm.maxnum.f32(float %233, float 0.000000e+00)
  %235 = getelementptr inbounds nuw i8, ptr %0, i64 240
  %236 = load <4 x float>, ptr %235, align 16
  %237 = insertelement <4 x float> poison, float %234, i64 0
  %238 = shufflevector <4 x float> %237, <4 x float> poison, <4 x i32> zeroinitializer
  %239 = fmul contract <4 x float> %236, %238
  %240 = extractelement <4 x float> %217, i64 3
  %241 = tail call contract fastcc noundef float @_ZN7shadingL7falloffEff(float noundef %226, float noundef %240) #5
  %242 = insertelement <4 x float> poison, float %241, i64 0
  %243 = shufflevector <4 x float> %242, <4 x float> poison, <4 x i32> zeroinitializer
  %244 = fmul contract <4 x float> %243, %239
  %245 = fadd contract <4 x float> %215, %244
  ret <4 x float> %245
}

; Function Attrs: mustprogress nocallback nofree nosync nounwind speculatable willreturn memory(none)
declare noundef i32 @llvm.amdgcn.workgroup.id.x() #2

; Function Attrs: mustprogress nocallback nofree nosync nounwind speculatable willreturn memory(none)
declare noundef range(i32 0, 1024) i32 @llvm.amdgcn.workitem.id.x() #2

; Function Attrs: mustprogress nocallback nofree nosync nounwind speculatable willreturn memory(none)
declare float @llvm.amdgcn.rsq.f32(float) #3

; Function Attrs: mustprogress nocallback nofree nosync nounwind speculatable willreturn memory(none)
declare float @llvm.maxnum.f32(float, float) #3

; Function Attrs: mustprogress nofree noinline norecurse nosync nounwind willreturn memory(none)
define internal fastcc noundef float @_ZN7shadingL7falloffEff(float noundef %0, float noundef %1) unnamed_addr #4 {
  %3 = fmul contract float %1, %1
  %4 = tail call contract float @llvm.amdgcn.rcp.f32(float %3)
  %5 = fmul contract float %0, %4
  %6 = fsub contract float 1.000000e+00, %5
  %7 = tail call contract float @llvm.maxnum.f32(float %6, float 0.000000e+00)
  %8 = fmul contract float %7, %7
  ret float %8
}

; Function Attrs: mustprogress nocallback nofree nosync nounwind speculatable willreturn memory(none)
declare float @llvm.amdgcn.rcp.f32(float) #3

attributes #0 = { mustprogress nofree norecurse nosync nounwind willreturn memory(read, argmem: readwrite, inaccessiblemem: none) "amdgpu-flat-work-group-size"="128,128" "amdgpu-no-cluster-id-x" "amdgpu-no-cluster-id-y" "amdgpu-no-cluster-id-z" "amdgpu-no-completion-action" "amdgpu-no-default-queue" "amdgpu-no-dispatch-id" "amdgpu-no-dispatch-ptr" "amdgpu-no-flat-scratch-init" "amdgpu-no-heap-ptr" "amdgpu-no-hostcall-ptr" "amdgpu-no-implicitarg-ptr" "amdgpu-no-lds-kernel-id" "amdgpu-no-multigrid-sync-arg" "amdgpu-no-queue-ptr" "amdgpu-no-workgroup-id-x" "amdgpu-no-workgroup-id-y" "amdgpu-no-workgroup-id-z" "amdgpu-no-workitem-id-x" "amdgpu-no-workitem-id-y" "amdgpu-no-workitem-id-z" "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="gfx1030" "target-features"="+16-bit-insts,+atomic-fmin-fmax-global-f32,+atomic-fmin-fmax-global-f64,+ci-insts,+cube-insts,+cvt-pknorm-vop2-insts,+dl-insts,+dot1-insts,+dot10-insts,+dot2-insts,+dot5-insts,+dot6-insts,+dot7-insts,+dpp,+gfx10-3-insts,+gfx10-insts,+gfx8-insts,+gfx9-insts,+lerp-inst,+qsad-insts,+s-memrealtime,+s-memtime-inst,+sad-insts,+wavefrontsize32" "uniform-work-group-size"="true" }
attributes #1 = { mustprogress nofree noinline norecurse nosync nounwind willreturn memory(argmem: read) "amdgpu-flat-work-group-size"="128,128" "amdgpu-no-cluster-id-x" "amdgpu-no-cluster-id-y" "amdgpu-no-cluster-id-z" "amdgpu-no-completion-action" "amdgpu-no-default-queue" "amdgpu-no-dispatch-id" "amdgpu-no-dispatch-ptr" "amdgpu-no-flat-scratch-init" "amdgpu-no-heap-ptr" "amdgpu-no-hostcall-ptr" "amdgpu-no-implicitarg-ptr" "amdgpu-no-lds-kernel-id" "amdgpu-no-multigrid-sync-arg" "amdgpu-no-queue-ptr" "amdgpu-no-workgroup-id-x" "amdgpu-no-workgroup-id-y" "amdgpu-no-workgroup-id-z" "amdgpu-no-workitem-id-x" "amdgpu-no-workitem-id-y" "amdgpu-no-workitem-id-z" "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="gfx1030" "target-features"="+16-bit-insts,+atomic-fmin-fmax-global-f32,+atomic-fmin-fmax-global-f64,+ci-insts,+cube-insts,+cvt-pknorm-vop2-insts,+dl-insts,+dot1-insts,+dot10-insts,+dot2-insts,+dot5-insts,+dot6-insts,+dot7-insts,+dpp,+gfx10-3-insts,+gfx10-insts,+gfx8-insts,+gfx9-insts,+lerp-inst,+qsad-insts,+s-memrealtime,+s-memtime-inst,+sad-insts,+wavefrontsize32" "uniform-work-group-size"="true" }
attributes #2 = { mustprogress nocallback nofree nosync nounwind speculatable willreturn memory(none) }
attributes #3 = { mustprogress nocallback nofree nosync nounwind speculatable willreturn memory(none) }
attributes #4 = { mustprogress nofree noinline norecurse nosync nounwind willreturn memory(none) "amdgpu-flat-work-group-size"="128,128" "amdgpu-no-cluster-id-x" "amdgpu-no-cluster-id-y" "amdgpu-no-cluster-id-z" "amdgpu-no-completion-action" "amdgpu-no-default-queue" "amdgpu-no-dispatch-id" "amdgpu-no-dispatch-ptr" "amdgpu-no-flat-scratch-init" "amdgpu-no-heap-ptr" "amdgpu-no-hostcall-ptr" "amdgpu-no-implicitarg-ptr" "amdgpu-no-lds-kernel-id" "amdgpu-no-multigrid-sync-arg" "amdgpu-no-queue-ptr" "amdgpu-no-workgroup-id-x" "amdgpu-no-workgroup-id-y" "amdgpu-no-workgroup-id-z" "amdgpu-no-workitem-id-x" "amdgpu-no-workitem-id-y" "amdgpu-no-workitem-id-z" "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="gfx1030" "target-features"="+16-bit-insts,+atomic-fmin-fmax-global-f32,+atomic-fmin-fmax-global-f64,+ci-insts,+cube-insts,+cvt-pknorm-vop2-insts,+dl-insts,+dot1-insts,+dot10-insts,+dot2-insts,+dot5-insts,+dot6-insts,+dot7-insts,+dpp,+gfx10-3-insts,+gfx10-insts,+gfx8-insts,+gfx9-insts,+lerp-inst,+qsad-insts,+s-memrealtime,+s-memtime-inst,+sad-insts,+wavefrontsize32" "uniform-work-group-size"="true" }
attributes #5 = { nounwind }

!llvm.module.flags = !{!0, !1, !2, !3}

!0 = !{i32 1, !"amdhsa_code_object_version", i32 600}
!1 = !{i32 1, !"amdgpu_printf_kind", !"hostcall"}
!2 = !{i32 1, !"wchar_size", i32 4}
!3 = !{i32 8, !"PIC Level", i32 2}
