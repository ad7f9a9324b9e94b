//! Describes the API's methods and request messages for the tower layers, from the protobuf
//! descriptors.

use std::collections::HashMap;
use std::sync::LazyLock;

use prost::Message as _;
use prost_types::field_descriptor_proto::Label;
use prost_types::{DescriptorProto, FileDescriptorSet};

/// Every method of the API, by its gRPC path.
pub(crate) static METHODS: LazyLock<HashMap<String, Method>> = LazyLock::new(methods);

/// An estimate of the memory that one element of a repeated field takes, beyond its bytes on the
/// wire. An item of a batch costs most, because it also becomes a job or an answer.
pub(crate) const ITEM_BYTES: u64 = 1024;
pub(crate) const MAP_ENTRY_BYTES: u64 = 128;
pub(crate) const STRING_BYTES: u64 = 64;

/// Marks a request as one of the HTTP API, and holds the method that its route stands for.
#[derive(Clone, Copy)]
pub(crate) struct HttpRoute(pub(crate) Option<&'static Method>);

/// The method that a request calls. Health checks, reflection and unknown paths have none.
pub(crate) fn method_of<B>(request: &http::Request<B>) -> Option<&'static Method> {
    match request.extensions().get() {
        Some(&HttpRoute(method)) => method,
        None => METHODS.get(request.uri().path()),
    }
}

pub(crate) fn is_http<B>(request: &http::Request<B>) -> bool {
    request.extensions().get::<HttpRoute>().is_some()
}

pub(crate) struct Method {
    pub(crate) service: String,
    pub(crate) name: String,
    pub(crate) streams_requests: bool,
    pub(crate) streams_replies: bool,
    pub(crate) request: Shape,
}

/// The fields of a message that can take more memory than their encoded size, by field number.
#[derive(Default)]
pub(crate) struct Shape(pub(crate) HashMap<u64, Field>);

pub(crate) struct Field {
    pub(crate) extra_bytes: u64,
    pub(crate) message: Option<Shape>,
}

fn methods() -> HashMap<String, Method> {
    let files = FileDescriptorSet::decode(proofmill_proto::DESCRIPTORS).expect("made by the build");
    let (mut messages, mut methods) = (HashMap::new(), HashMap::new());
    for file in &files.file {
        index_by_name(&format!(".{}", file.package()), &file.message_type, &mut messages);
    }
    for (file, service) in files.file.iter().flat_map(|f| f.service.iter().map(move |s| (f, s))) {
        for method in &service.method {
            let method = Method {
                service: format!("{}.{}", file.package(), service.name()),
                name: method.name().into(),
                streams_requests: method.client_streaming(),
                streams_replies: method.server_streaming(),
                request: shape(messages[method.input_type()], &messages),
            };
            methods.insert(format!("/{}/{}", method.service, method.name), method);
        }
    }
    methods
}

type Messages<'a> = HashMap<String, &'a DescriptorProto>;

fn index_by_name<'a>(scope: &str, messages: &'a [DescriptorProto], named: &mut Messages<'a>) {
    for message in messages {
        let name = format!("{scope}.{}", message.name());
        index_by_name(&name, &message.nested_type, named);
        named.insert(name, message);
    }
}

/// Builds a message's [`Shape`]. This assumes that no request type contains itself, and that none
/// has a repeated number field, which would be packed.
fn shape(message: &DescriptorProto, messages: &Messages) -> Shape {
    let fields = message.field.iter().filter_map(|field| {
        let inner = messages.get(field.type_name());
        let extra_bytes = match inner {
            _ if field.label() != Label::Repeated => 0,
            Some(inner) if inner.options.as_ref().is_some_and(|o| o.map_entry()) => MAP_ENTRY_BYTES,
            Some(_) => ITEM_BYTES,
            None => STRING_BYTES,
        };
        let message = inner.map(|inner| shape(inner, messages));
        (extra_bytes > 0 || message.is_some())
            .then(|| (field.number() as u64, Field { extra_bytes, message }))
    });
    Shape(fields.collect())
}
