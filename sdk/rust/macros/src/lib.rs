//! The `#[tool]` attribute. Use it through `toolcell_sdk`, where it is documented.

use proc_macro2::TokenStream;
use quote::quote;
use syn::ext::IdentExt;
use syn::{Attribute, Error, Expr, FnArg, ItemFn, LitStr, Pat, Result, ReturnType};

#[expect(missing_docs, reason = "the SDK's re-export has the documentation")]
#[proc_macro_attribute]
pub fn tool(
    options: proc_macro::TokenStream,
    item: proc_macro::TokenStream,
) -> proc_macro::TokenStream {
    let mut parsed = Options::default();
    let parser = syn::meta::parser(|option| parsed.read(&option));
    syn::parse_macro_input!(options with parser);
    let function = syn::parse_macro_input!(item as ItemFn);
    expand(&parsed, function).unwrap_or_else(Error::into_compile_error).into()
}

#[derive(Default)]
struct Options {
    name: Option<LitStr>,
    effect: Option<TokenStream>,
    examples: Vec<Expr>,
    policy: Option<Expr>,
}

impl Options {
    fn read(&mut self, option: &syn::meta::ParseNestedMeta<'_>) -> Result<()> {
        match option.path.require_ident()?.to_string().as_str() {
            "name" => self.name = Some(option.value()?.parse()?),
            "example" => self.examples.push(option.value()?.parse()?),
            "policy" => self.policy = Some(option.value()?.parse()?),
            "effect" => {
                let effect: LitStr = option.value()?.parse()?;
                self.effect = Some(match effect.value().as_str() {
                    "read-only" => quote!(ReadOnly),
                    "writes" => quote!(Writes),
                    "destructive" => quote!(Destructive),
                    _ => {
                        return Err(Error::new(
                            effect.span(),
                            r#"expected "read-only", "writes" or "destructive""#,
                        ));
                    }
                });
            }
            _ => return Err(option.error("expected `name`, `effect`, `example` or `policy`")),
        }
        Ok(())
    }
}

fn expand(options: &Options, mut function: ItemFn) -> Result<TokenStream> {
    let signature = &mut function.sig;
    if signature.asyncness.is_some() || !signature.generics.params.is_empty() {
        return Err(Error::new_spanned(
            signature,
            "a tool is a plain function: not async, not generic",
        ));
    }
    let (mut names, mut fields) = (Vec::new(), Vec::new());
    for input in &mut signature.inputs {
        let FnArg::Typed(parameter) = input else {
            return Err(Error::new_spanned(input, "a tool cannot take `self`"));
        };
        let Pat::Ident(pattern) = &*parameter.pat else {
            return Err(Error::new_spanned(
                &parameter.pat,
                "a tool's parameter needs a plain name",
            ));
        };
        if let syn::Type::Reference(borrowed) = &*parameter.ty {
            return Err(Error::new_spanned(
                borrowed,
                "a tool's parameter is owned: write `String`, not `&str`",
            ));
        }
        // Doc comments and serde attributes are not legal on parameters, so they move to the field.
        let (attributes, name, ty) =
            (std::mem::take(&mut parameter.attrs), &pattern.ident, &parameter.ty);
        fields.push(quote!(#(#attributes)* #name: #ty));
        names.push(name.clone());
    }

    let ident = signature.ident.clone();
    let name = options.name.as_ref().map_or_else(|| ident.unraw().to_string(), LitStr::value);
    let description = doc_comment(&function.attrs);
    if description.is_empty() {
        return Err(Error::new_spanned(
            ident,
            "add a doc comment: it tells the model what the tool does",
        ));
    }
    let returned = match &signature.output {
        ReturnType::Default => quote!(()),
        ReturnType::Type(_, ty) => quote!(#ty),
    };
    let effect = options.effect.clone().unwrap_or_else(|| quote!(Writes));
    let examples = &options.examples;
    let policy = match &options.policy {
        Some(policy) => quote!(::core::option::Option::Some(#policy)),
        None => quote!(::core::option::Option::None),
    };
    // The author's types and expressions are repeated here, so a short name could hide one of theirs.
    let sdk = quote!(::toolcell_sdk::__private);
    let returns = quote!((&#sdk::Returns::<#returned>::TYPE));

    Ok(quote! {
        #function

        const _: () = {
            use #sdk::{AsContent as _, AsJson as _, AsPlain as _, AsResult as _};

            #[derive(#sdk::serde::Deserialize, #sdk::schemars::JsonSchema)]
            #[serde(crate = "::toolcell_sdk::__private::serde", deny_unknown_fields)]
            #[schemars(crate = "::toolcell_sdk::__private::schemars")]
            struct __ToolcellArguments { #(#fields),* }

            #sdk::inventory::submit!(#sdk::Tool {
                name: #name,
                description: #description,
                effect: #sdk::Effect::#effect,
                examples: &[#(#examples),*],
                policy: #policy,
                version: ::core::env!("CARGO_PKG_VERSION"),
                input_schema: #sdk::input_schema::<__ToolcellArguments>,
                output_schema: || (&#returns.toolcell_success()).toolcell_schema(),
                call: |__toolcell_text| {
                    let __toolcell_arguments: __ToolcellArguments = #sdk::parse(__toolcell_text)?;
                    let __toolcell_value =
                        #returns.toolcell_result(#ident(#(__toolcell_arguments.#names),*))?;
                    (&#returns.toolcell_success()).toolcell_content(__toolcell_value)
                },
            });
        };
    })
}

/// Lines of a paragraph are joined, since the model has no use for the source's line width.
fn doc_comment(attributes: &[Attribute]) -> String {
    let lines = attributes.iter().filter(|attribute| attribute.path().is_ident("doc")).filter_map(
        |attribute| match &attribute.meta.require_name_value().ok()?.value {
            Expr::Lit(syn::ExprLit { lit: syn::Lit::Str(line), .. }) => {
                Some(line.value().trim().to_owned())
            }
            _ => None,
        },
    );
    let mut text = String::new();
    for line in lines {
        let starts_anew = line.is_empty() || line.starts_with(['-', '*']) || text.ends_with('\n');
        text.push(if starts_anew { '\n' } else { ' ' });
        text += &line;
    }
    text.trim().to_owned()
}
