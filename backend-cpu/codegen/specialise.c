#include "backend-cpu/codegen/specialise.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <llvm-c/BitReader.h>
#include <llvm-c/Core.h>
#include <llvm-c/ErrorHandling.h>
#include <llvm-c/Support.h>
#include <llvm-c/Target.h>
#include <llvm-c/TargetMachine.h>
#include <llvm-c/Transforms/PassBuilder.h>

/* Inlining drops the branches that the parameters rule out as it copies. What remains is folded, and loops
 * with a known small count are unrolled, which turns arrays of accumulators into registers. */
#define UNROLL "instsimplify,simplifycfg,loop(loop-unroll-full),instsimplify"
#define TIDY "instcombine<no-verify-fixpoint>,simplifycfg"
#define FOLD UNROLL ",sroa,early-cse," TIDY
#define VECTORISE                                                                                          \
    "loop-mssa(loop-rotate,licm,simple-loop-unswitch<nontrivial>),loop(indvars,loop-deletion,loop-unroll-" \
    "full),sroa,"                                                                                          \
    "early-cse<memssa>,"                                                                                   \
    "instcombine<no-verify-fixpoint>,simplifycfg,loop-vectorize,slp-vectorizer,instcombine<no-verify-"     \
    "fixpoint>,simplifycfg"

static const char *const pass_lists[] = {
    [NPUC_LIBRARY_TUNED] = "always-inline,function(" FOLD "),globaldce",
    [NPUC_LIBRARY_WIDE] =
        "always-inline,function(" UNROLL ",sroa,early-cse,loop-mssa(licm)," TIDY "),globaldce",
    [NPUC_LIBRARY_PORTABLE] = "always-inline,function(" FOLD "," VECTORISE "),globaldce",
};

enum {
    ENTRY_PARAMETER_COUNT = 4, /* args, scratch, begin, end */
    MAX_ATTRIBUTES = 64,
};

static _Thread_local const char *current_kernel = "";

static void give_up(const char *reason)
{
    fprintf(stderr, "kernel '%s': LLVM: %s\n", current_kernel, reason);
    _exit(1);
}

/* Without a handler, LLVM would print remarks and warnings too. */
static void on_diagnostic(LLVMDiagnosticInfoRef diagnostic, void *user)
{
    (void)user;
    if (LLVMGetDiagInfoSeverity(diagnostic) == LLVMDSError)
        give_up(LLVMGetDiagInfoDescription(diagnostic));
}

#define START_TARGET(name)                                                                                 \
    (LLVMInitialize##name##TargetInfo(), LLVMInitialize##name##Target(), LLVMInitialize##name##TargetMC(), \
     LLVMInitialize##name##AsmPrinter(), LLVMInitialize##name##AsmParser())

/* LLVM 19 scales the step of a Helium gather or scatter twice when it lets the instruction advance its own
 * addresses, so the vectoriser is not offered them. */
static void start_cortex_m(void)
{
    static const char *const options[] = {"npuc-codegen", "-enable-arm-maskedgatscat=false"};
    START_TARGET(ARM);
    LLVMParseCommandLineOptions(NPUC_COUNT(options), options, NULL);
}

void npuc_specialise_start(npuc_cpu_level level)
{
    LLVMInstallFatalErrorHandler(give_up);
    if (npuc_cpu_level_includes(level, NPUC_CPU_X86_64))
        START_TARGET(X86);
    else if (npuc_cpu_level_includes(level, NPUC_CPU_AARCH64))
        START_TARGET(AArch64);
    else
        start_cortex_m();
}

/* The CPU and its features are not the machine's: each function of the bitcode carries its own. */
static LLVMTargetMachineRef create_machine(const char *triple)
{
    LLVMTargetRef target;
    char *message;
    if (LLVMGetTargetFromTriple(triple, &target, &message))
        give_up(message);
    return LLVMCreateTargetMachine(target, triple, "", "", LLVMCodeGenLevelDefault, LLVMRelocPIC,
                                   LLVMCodeModelSmall);
}

static unsigned attribute_kind(const char *name)
{
    return LLVMGetEnumAttributeKindForName(name, strlen(name));
}

static void add_attribute(LLVMValueRef function, LLVMAttributeIndex place, const char *name)
{
    LLVMContextRef context = LLVMGetTypeContext(LLVMTypeOf(function));
    LLVMAddAttributeAtIndex(function, place, LLVMCreateEnumAttribute(context, attribute_kind(name), 0));
}

static void copy_attributes(LLVMValueRef from, LLVMValueRef to)
{
    LLVMAttributeRef attributes[MAX_ATTRIBUTES];
    unsigned count = LLVMGetAttributeCountAtIndex(from, LLVMAttributeFunctionIndex);
    if (count > MAX_ATTRIBUTES)
        give_up("too many attributes");
    LLVMGetAttributesAtIndex(from, LLVMAttributeFunctionIndex, attributes);
    for (unsigned i = 0; i < count; i++)
        LLVMAddAttributeAtIndex(to, LLVMAttributeFunctionIndex, attributes[i]);
}

static LLVMValueRef add_constant(LLVMModuleRef module, npuc_bytes bytes)
{
    LLVMValueRef value =
        LLVMConstStringInContext2(LLVMGetModuleContext(module), (const char *)bytes.data, bytes.size, true);
    LLVMValueRef global = LLVMAddGlobal(module, LLVMTypeOf(value), "params");
    LLVMSetInitializer(global, value);
    LLVMSetGlobalConstant(global, true);
    LLVMSetLinkage(global, LLVMPrivateLinkage);
    LLVMSetAlignment(global, 16);
    return global;
}

/* entry(args, scratch, begin, end) { kernel(&params, args, scratch, begin, end); } */
static void add_entry(LLVMModuleRef module, LLVMValueRef kernel, npuc_bytes params)
{
    LLVMContextRef context = LLVMGetModuleContext(module);
    LLVMTypeRef kernel_type = LLVMGlobalGetValueType(kernel), types[1 + ENTRY_PARAMETER_COUNT];
    LLVMGetParamTypes(kernel_type, types);
    LLVMTypeRef entry_type =
        LLVMFunctionType(LLVMVoidTypeInContext(context), types + 1, ENTRY_PARAMETER_COUNT, false);
    LLVMValueRef entry = LLVMAddFunction(module, NPUC_ENTRY_SYMBOL, entry_type);
    copy_attributes(kernel, entry);
    /* No store changes the list of arguments, and no operand lies in the scratch memory. */
    add_attribute(entry, 1, "noalias");
    add_attribute(entry, 2, "noalias");
    LLVMSetLinkage(kernel, LLVMPrivateLinkage);
    add_attribute(kernel, LLVMAttributeFunctionIndex, "alwaysinline");

    LLVMValueRef arguments[1 + ENTRY_PARAMETER_COUNT] = {add_constant(module, params)};
    LLVMGetParams(entry, arguments + 1);
    LLVMBuilderRef builder = LLVMCreateBuilderInContext(context);
    LLVMPositionBuilderAtEnd(builder, LLVMAppendBasicBlockInContext(context, entry, ""));
    LLVMValueRef call = LLVMBuildCall2(builder, kernel_type, kernel, arguments, NPUC_COUNT(arguments), "");
    LLVMSetInstructionCallConv(call, LLVMGetFunctionCallConv(kernel));
    LLVMBuildRetVoid(builder);
    LLVMDisposeBuilder(builder);
}

static LLVMModuleRef parse(LLVMContextRef context, npuc_bytes bitcode)
{
    LLVMMemoryBufferRef buffer =
        LLVMCreateMemoryBufferWithMemoryRange((const char *)bitcode.data, bitcode.size, "kernel", false);
    LLVMModuleRef module;
    if (LLVMParseBitcodeInContext2(context, buffer, &module))
        give_up("the bitcode is not valid");
    LLVMDisposeMemoryBuffer(buffer);
    return module;
}

static void optimise(LLVMModuleRef module, LLVMTargetMachineRef machine, const char *pass_list)
{
    LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
    LLVMErrorRef error = LLVMRunPasses(module, pass_list, machine, options);
    if (error != NULL)
        give_up(LLVMGetErrorMessage(error));
    LLVMDisposePassBuilderOptions(options);
}

/* A template marks `noinline` what is large and mostly ruled out by its arguments. Those become constants
 * when the loops around it are unrolled, and inlining then copies only the parts that apply. */
static void prepare_late_functions(LLVMModuleRef module, LLVMTargetMachineRef machine)
{
    bool is_unrolled = false;
    unsigned noinline = attribute_kind("noinline");
    for (LLVMValueRef f = LLVMGetFirstFunction(module); f != NULL; f = LLVMGetNextFunction(f)) {
        if (LLVMIsDeclaration(f) || !LLVMGetEnumAttributeAtIndex(f, LLVMAttributeFunctionIndex, noinline))
            continue;
        if (!is_unrolled)
            optimise(module, machine, "always-inline,function(" UNROLL ",simplifycfg)");
        is_unrolled = true;
        LLVMRemoveEnumAttributeAtIndex(f, LLVMAttributeFunctionIndex, noinline);
        add_attribute(f, LLVMAttributeFunctionIndex, "alwaysinline");
    }
}

static void emit(LLVMModuleRef module, LLVMTargetMachineRef machine, npuc_buffer *out_object)
{
    char *message;
    LLVMMemoryBufferRef object;
    if (LLVMTargetMachineEmitToMemoryBuffer(machine, module, LLVMObjectFile, &message, &object))
        give_up(message);
    npuc_buffer_append(out_object, LLVMGetBufferStart(object), LLVMGetBufferSize(object));
    LLVMDisposeMemoryBuffer(object);
}

static npuc_status specialise_in(LLVMContextRef context, npuc_specialiser *specialiser,
                                 const npuc_library_file *kernel, npuc_bytes params, const char *listing_path,
                                 npuc_buffer *out_object, npuc_error *err)
{
    LLVMModuleRef module = parse(context, npuc_library_bytes(kernel));
    char name[128], *message;
    snprintf(name, sizeof name, "npuc_kernel_%s", kernel->name);
    LLVMValueRef function = LLVMGetNamedFunction(module, name);
    if (function == NULL || LLVMIsDeclaration(function) ||
        LLVMCountParams(function) != 1 + ENTRY_PARAMETER_COUNT)
        return npuc_fail(err, NPUC_INTERNAL, "its file defines no %s for this CPU", name);
    if (specialiser->machine == NULL)
        specialiser->machine = create_machine(LLVMGetTarget(module));

    add_entry(module, function, params);
    prepare_late_functions(module, specialiser->machine);
    optimise(module, specialiser->machine, pass_lists[kernel->kind]);
    if (listing_path != NULL && LLVMPrintModuleToFile(module, listing_path, &message))
        return npuc_fail(err, NPUC_IO_ERROR, "%s: cannot write: %s", listing_path, message);
    emit(module, specialiser->machine, out_object);
    return npuc_buffer_status(out_object, err);
}

/* Each kernel has a context of its own, so that nothing of the kernels before it can show in its code. */
npuc_status npuc_specialise(npuc_specialiser *specialiser, const npuc_library_file *kernel, npuc_bytes params,
                            const char *listing_path, npuc_buffer *out_object, npuc_error *err)
{
    current_kernel = kernel->name;
    LLVMContextRef context = LLVMContextCreate();
    LLVMContextSetDiagnosticHandler(context, on_diagnostic, NULL);
    LLVMContextSetDiscardValueNames(context, true);
    npuc_status status = specialise_in(context, specialiser, kernel, params, listing_path, out_object, err);
    LLVMContextDispose(context);
    return status;
}
