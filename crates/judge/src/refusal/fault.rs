//! Tells what went wrong in a refusal that no validator made. Such a refusal must never pass for a denial.

use kubetrial_model::Fault::{self, *};

/// By a string in the server's message; the first that is found decides.
const BY_MESSAGE: &[(&str, Fault)] = &[
    ("no matches for kind ", UnknownKind),
    ("404 page not found", UnknownKind),
    ("could not find the requested resource", UnknownKind),
    ("conversion webhook for ", Conversion),
    ("error looking up service account", NoServiceAccount),
    ("no PriorityClass with name", NoPriorityClass),
    ("pod rejected: RuntimeClass", NoRuntimeClass),
    ("no params found", NoParameter),
    ("failed to configure ", PolicySetUp),
    ("status unknown for quota", QuotaStatus),
    ("is being terminated", NamespaceTerminating),
    ("resourceVersion", ResourceVersion),
    ("error in our request", PatchFails),
    ("error decoding patch", PatchUnreadable),
];

pub fn of_answer(code: u16, reason: &str, message: &str) -> Fault {
    if message.starts_with("admission webhook ") {
        return WebhookError;
    }
    if message.contains("failed calling webhook") {
        return if message.contains("deadline exceeded") || message.contains("Timeout") {
            WebhookTimeout
        } else if message.contains("an error on the server") || message.ends_with("EOF") {
            WebhookCrash
        } else {
            WebhookUnreachable
        };
    }
    let named = BY_MESSAGE.iter().find(|(text, _)| message.contains(text)).map(|(_, fault)| *fault);
    named.unwrap_or(match code {
        409 if reason == "AlreadyExists" => NameTaken,
        409 => Conflict,
        404 => NotFound,
        429 | 502..=504 => Overloaded,
        500.. => Internal,
        _ => BadRequest,
    })
}

/// `None` when the program ran and chose to refuse.
pub fn of_command(code: i32, stderr: &str) -> Option<Fault> {
    let is_go_panic = code == 2 && stderr.contains("panic: ") && stderr.contains("\ngoroutine ");
    let is_rust_panic = code == 101 && stderr.contains("panicked at ");
    match code {
        // How a shell, or `env`, reports a program that it could not start, or that died of a signal.
        126 | 127 => Some(NotStarted),
        130 | 132..=137 | 139 | 141 | 143 => Some(Signal),
        _ => (is_go_panic || is_rust_panic).then_some(Panic),
    }
}
