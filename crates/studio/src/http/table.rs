//! Declaring a route. Its handler's signature gives the page its types, so the two cannot differ.

use axum::body::Bytes;
use axum::extract::rejection::BytesRejection;
use axum::extract::{DefaultBodyLimit, State};
use axum::handler::Handler;
use axum::http::Method;
use axum::routing::{MethodRouter, delete, get, patch, post, put};
use axum::{Extension, Router};
use ts_rs::TS;

use super::extract::{EventStream, Json, Path, Query};
#[cfg(test)]
use super::typescript::{Declarations, RouteTypes};
use crate::{Result, Studio};

/// Takes routes as they are declared: the server to serve them, and a test to write their types.
pub(super) trait RouteTable: Sized {
    fn add<H: Signature<A>, A>(&mut self, method: Method, path: &str, router: MethodRouter<Studio>);

    fn get<H: Handler<T, Studio> + Signature<A>, T: 'static, A>(&mut self, path: &str, handler: H) {
        self.add::<H, A>(Method::GET, path, get(handler));
    }

    fn post<H: Handler<T, Studio> + Signature<A>, T: 'static, A>(
        &mut self,
        path: &str,
        handler: H,
    ) {
        self.add::<H, A>(Method::POST, path, post(handler));
    }

    /// A POST whose body may be larger than usual.
    fn upload<H: Handler<T, Studio> + Signature<A>, T: 'static, A>(
        &mut self,
        path: &str,
        handler: H,
        max_bytes: usize,
    ) {
        self.add::<H, A>(Method::POST, path, post(handler).layer(DefaultBodyLimit::max(max_bytes)));
    }

    fn put<H: Handler<T, Studio> + Signature<A>, T: 'static, A>(&mut self, path: &str, handler: H) {
        self.add::<H, A>(Method::PUT, path, put(handler));
    }

    fn patch<H: Handler<T, Studio> + Signature<A>, T: 'static, A>(
        &mut self,
        path: &str,
        handler: H,
    ) {
        self.add::<H, A>(Method::PATCH, path, patch(handler));
    }

    fn delete<H: Handler<T, Studio> + Signature<A>, T: 'static, A>(
        &mut self,
        path: &str,
        handler: H,
    ) {
        self.add::<H, A>(Method::DELETE, path, delete(handler));
    }
}

impl RouteTable for Router<Studio> {
    fn add<H: Signature<A>, A>(&mut self, _: Method, path: &str, router: MethodRouter<Studio>) {
        *self = std::mem::take(self).route(path, router);
    }
}

/// A handler that takes the arguments `A`.
pub(super) trait Signature<A> {
    #[cfg(test)]
    fn describe(route: &mut RouteTypes);
}

/// A handler's argument, which is a part of the request.
pub(super) trait Argument {
    #[cfg(test)]
    fn describe(_: &mut RouteTypes) {}
}

/// What a handler returns.
pub(super) trait Answer {
    #[cfg(test)]
    fn typescript(types: &mut Declarations) -> String;
}

macro_rules! signatures {
    ($(($($argument:ident),*)),*) => {$(
        impl<H, F, $($argument: Argument),*> Signature<($($argument,)*)> for H
        where
            H: FnOnce($($argument),*) -> F,
            F: Future<Output: Answer>,
        {
            #[cfg(test)]
            fn describe(route: &mut RouteTypes) {
                $($argument::describe(route);)*
                route.answer = F::Output::typescript(route.types);
            }
        }
    )*};
}

signatures!((), (A), (A, B), (A, B, C), (A, B, C, D), (A, B, C, D, E));

impl Argument for State<Studio> {}

impl<T> Argument for Extension<T> {}

impl<T: TS + 'static> Argument for Path<T> {
    #[cfg(test)]
    fn describe(route: &mut RouteTypes) {
        route.path = Some(route.types.name::<T>());
    }
}

impl<T: TS + 'static> Argument for Query<T> {
    #[cfg(test)]
    fn describe(route: &mut RouteTypes) {
        route.query.push(route.types.name::<T>());
    }
}

impl<T: TS + 'static> Argument for Json<T> {
    #[cfg(test)]
    fn describe(route: &mut RouteTypes) {
        route.body = Some(route.types.name::<T>());
    }
}

impl Argument for std::result::Result<Bytes, BytesRejection> {
    #[cfg(test)]
    fn describe(route: &mut RouteTypes) {
        route.body = Some("Blob".into());
    }
}

impl<T: Answer> Answer for Result<T> {
    #[cfg(test)]
    fn typescript(types: &mut Declarations) -> String {
        T::typescript(types)
    }
}

impl<T: TS + 'static> Answer for Json<T> {
    #[cfg(test)]
    fn typescript(types: &mut Declarations) -> String {
        types.name::<T>()
    }
}

impl<T: TS + 'static> Answer for EventStream<T> {
    #[cfg(test)]
    fn typescript(types: &mut Declarations) -> String {
        format!("AsyncIterable<{}>", types.name::<T>())
    }
}

impl Answer for Vec<u8> {
    #[cfg(test)]
    fn typescript(_: &mut Declarations) -> String {
        "Blob".into()
    }
}
