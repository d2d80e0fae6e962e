/// Gathers what `$items` finds on each page of a list call. A macro, since the SDK's paginators share no trait.
macro_rules! all_pages {
    ($request:expr, $action:expr, |$page:ident| $items:expr) => {{
        let mut pages = $request.into_paginator().send();
        let mut all = Vec::new();
        while let Some(page) = pages.next().await {
            let $page = $crate::error::Raw::raw(page, $action)?;
            all.extend($items);
        }
        all
    }};
}

pub(crate) use all_pages;
