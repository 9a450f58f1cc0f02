//! The `#[operator]` attribute. Use it through `burn_scan`.

use proc_macro::TokenStream;
use quote::ToTokens;
use syn::{Attribute, Error, ImplItem, Item, parse_macro_input, parse_quote};

/// Marks an `impl Operator` block, or a helper that one calls, as kernel code.
///
/// Kernels pick their SIMD level at run time, and only code inlined into them is compiled at
/// that level. This attribute forces the inlining, and `Operator` cannot be implemented without it.
#[proc_macro_attribute]
pub fn operator(_arguments: TokenStream, item: TokenStream) -> TokenStream {
    let mut item = parse_macro_input!(item as Item);
    match &mut item {
        Item::Fn(helper) => force_inline(&mut helper.attrs),
        Item::Impl(block) => {
            for member in &mut block.items {
                if let ImplItem::Fn(method) = member {
                    force_inline(&mut method.attrs);
                }
            }
            if block.trait_.is_some() {
                block.items.push(parse_quote! {
                    const SET_BY_THE_OPERATOR_ATTRIBUTE: bool = cfg!(debug_assertions);
                });
            }
        }
        other => {
            let message = "`#[operator]` goes on an `impl Operator` block or on a helper function";
            return Error::new_spanned(other, message).into_compile_error().into();
        }
    }
    item.into_token_stream().into()
}

fn force_inline(attributes: &mut Vec<Attribute>) {
    attributes.retain(|attribute| !attribute.path().is_ident("inline"));
    attributes.push(parse_quote!(#[inline(always)]));
}
