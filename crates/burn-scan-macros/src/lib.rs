//! The `#[operator]` attribute. Use it through `burn_scan`.

use proc_macro::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::{
    Attribute, Error, ImplItem, Item, ItemImpl, Path, parse_macro_input, parse_quote,
    spanned::Spanned,
};

/// Marks an `impl` of `Operator` or `Recurrence`, or a helper that one calls, as kernel code.
///
/// Kernels pick their SIMD level at run time, and only code inlined into them is compiled at
/// that level. This attribute forces the inlining, and neither trait can be implemented without it.
#[proc_macro_attribute]
pub fn operator(_arguments: TokenStream, item: TokenStream) -> TokenStream {
    match parse_macro_input!(item as Item) {
        Item::Fn(mut helper) => {
            force_inline(&mut helper.attrs);
            helper.into_token_stream().into()
        }
        Item::Impl(mut block) => {
            for member in &mut block.items {
                if let ImplItem::Fn(method) = member {
                    force_inline(&mut method.attrs);
                }
            }
            match block.trait_.clone() {
                Some((_, path, _)) => completed(block, &path),
                None => block.into_token_stream().into(),
            }
        }
        other => {
            let message = "`#[operator]` goes on an `impl` block or on a helper function";
            Error::new_spanned(other, message).into_compile_error().into()
        }
    }
}

/// Adds the constant that the trait requires. Its value fails to compile if the sizes break a
/// limit.
fn completed(mut block: ItemImpl, path: &Path) -> TokenStream {
    block.items.push(ImplItem::Verbatim(quote_spanned! {path.span()=>
        const SET_BY_THE_OPERATOR_ATTRIBUTE: bool = match <Self as #path>::BROKEN_LIMIT {
            ::core::option::Option::Some(rule) => ::core::panic!("{}", rule),
            ::core::option::Option::None => ::core::cfg!(debug_assertions),
        };
    }));
    // Unless something uses the constant, `cargo check` would not evaluate it.
    let implementer = &block.self_ty;
    let usage =
        block.generics.params.is_empty().then(
            || quote!(const _: bool = <#implementer as #path>::SET_BY_THE_OPERATOR_ATTRIBUTE;),
        );
    quote!(#block #usage).into()
}

fn force_inline(attributes: &mut Vec<Attribute>) {
    attributes.retain(|attribute| !attribute.path().is_ident("inline"));
    attributes.push(parse_quote!(#[inline(always)]));
}
