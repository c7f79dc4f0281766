"""The words that LLVM takes in debug information, which are mostly DWARF's. Rare vendors' are left out."""


def _words(prefix: str, names: str) -> frozenset[str]:
    return frozenset(prefix + name for name in names.split())


TAGS = _words(
    "DW_TAG_",
    """
    array_type class_type entry_point enumeration_type formal_parameter imported_declaration label
    lexical_block member pointer_type reference_type compile_unit string_type structure_type subroutine_type
    typedef union_type unspecified_parameters variant common_block common_inclusion inheritance
    inlined_subroutine module ptr_to_member_type set_type subrange_type with_stmt access_declaration base_type
    catch_block const_type constant enumerator file_type friend namelist namelist_item packed_type subprogram
    template_type_parameter template_value_parameter thrown_type try_block variant_part variable volatile_type
    dwarf_procedure restrict_type interface_type namespace imported_module unspecified_type partial_unit
    imported_unit condition shared_type type_unit rvalue_reference_type template_alias coarray_type
    generic_subrange dynamic_type atomic_type call_site call_site_parameter skeleton_unit immutable_type
    format_label function_template class_template GNU_BINCL GNU_EINCL GNU_template_template_param
    GNU_template_parameter_pack GNU_formal_parameter_pack GNU_call_site GNU_call_site_parameter APPLE_property
    LLVM_ptrauth_type LLVM_annotation
    """,
)
LANGUAGES = _words(
    "DW_LANG_",
    """
    C89 C Ada83 C_plus_plus Cobol74 Cobol85 Fortran77 Fortran90 Pascal83 Modula2 Java C99 Ada95 Fortran95 PLI
    ObjC ObjC_plus_plus UPC D Python OpenCL Go Modula3 Haskell C_plus_plus_03 C_plus_plus_11 OCaml Rust C11
    Swift Julia Dylan C_plus_plus_14 Fortran03 Fortran08 RenderScript BLISS Kotlin Zig Crystal C_plus_plus_17
    C_plus_plus_20 C17 Fortran18 Ada2005 Ada2012 HIP Assembly C_sharp Mojo GLSL GLSL_ES HLSL OpenCL_CPP
    CPP_for_OpenCL SYCL Metal Ruby Move Hylo Mips_Assembler GOOGLE_RenderScript
    """,
)
LANGUAGE_NAMES = _words(
    "DW_LNAME_",
    """
    Ada BLISS C C_plus_plus Cobol Crystal D Dylan Fortran Go Haskell Java Julia Kotlin Modula2 Modula3 ObjC
    ObjC_plus_plus OCaml OpenCL_C Pascal PLI Python RenderScript Rust Swift UPC Zig Assembly C_sharp Mojo GLSL
    GLSL_ES HLSL OpenCL_CPP CPP_for_OpenCL SYCL Ruby Move Hylo Metal HIP
    """,
)
ENCODINGS = _words(
    "DW_ATE_",
    """
    address boolean complex_float float signed signed_char unsigned unsigned_char imaginary_float
    packed_decimal numeric_string edited signed_fixed unsigned_fixed decimal_float UTF UCS ASCII
    """,
)
CONVENTIONS = _words(
    "DW_CC_",
    """
    normal program nocall pass_by_reference pass_by_value GNU_renesas_sh GNU_borland_fastcall_i386
    LLVM_vectorcall LLVM_Win64 LLVM_X86_64SysV LLVM_AAPCS LLVM_AAPCS_VFP LLVM_IntelOclBicc LLVM_SpirFunction
    LLVM_DeviceKernel LLVM_Swift LLVM_PreserveMost LLVM_PreserveAll LLVM_X86RegCall LLVM_M68kRTD
    LLVM_PreserveNone LLVM_RISCVVectorCall LLVM_SwiftTail LLVM_RISCVVLSCall LLVM_OpenCLKernel
    """,
)
FLAGS = _words(
    "DIFlag",
    """
    Zero Private Protected Public FwdDecl AppleBlock ReservedBit4 Virtual Artificial Explicit Prototyped
    ObjcClassComplete ObjectPointer Vector StaticMember LValueReference RValueReference ExportSymbols
    SingleInheritance MultipleInheritance VirtualInheritance IntroducedVirtual BitField NoReturn
    TypePassByValue TypePassByReference EnumClass Thunk NonTrivial BigEndian LittleEndian AllCallsDescribed
    NameIsSimplified IndirectVirtualBase
    """,
)
SUBPROGRAM_FLAGS = _words(
    "DISPFlag",
    """
    Zero Virtual PureVirtual LocalToUnit Definition Optimized Pure Elemental Recursive MainSubprogram Deleted
    ObjCDirect
    """,
)
OPERATIONS = _words(
    "DW_OP_",
    """
    addr deref const1u const1s const2u const2s const4u const4s const8u const8s constu consts dup drop over
    pick swap rot xderef abs and div minus mod mul neg not or plus plus_uconst shl shr shra xor bra eq ge gt
    le lt ne skip regx fbreg bregx piece deref_size xderef_size nop push_object_address call2 call4 call_ref
    form_tls_address call_frame_cfa bit_piece implicit_value stack_value implicit_pointer addrx constx
    entry_value const_type regval_type deref_type xderef_type convert reinterpret GNU_push_tls_address
    APPLE_uninit GNU_implicit_pointer GNU_entry_value GNU_addr_index GNU_const_index LLVM_user LLVM_convert
    LLVM_implicit_pointer LLVM_fragment LLVM_extract_bits_zext LLVM_extract_bits_sext LLVM_entry_value
    LLVM_tag_offset LLVM_arg
    """,
)
OPERATIONS |= {f"DW_OP_{name}{number}" for name in ("lit", "reg", "breg") for number in range(32)}
# ROCm's LLVM writes expressions with these, as in `DIOpArg(0, ptr)`.
AMD_OPERATIONS = _words(
    "DIOp",
    """
    Referrer Arg TypeObject Constant Convert ZExt SExt Reinterpret BitOffset ByteOffset Composite Extend
    Select AddrOf Deref Read Add Sub Mul Div Mod LShr AShr Shl And Or Xor PushLane Fragment
    """,
)
