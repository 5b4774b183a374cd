// Sends a large paste through the file uploader. As a widget value it would freeze the text area, and above
// server.maxWidgetStateSize it would close the WebSocket with no message.

const MAX_TEXT_LENGTH = 1_000_000;

/** Cancel an input `event` that would overfill the paste area, and send the text to the file uploader instead. */
function uploadLargePaste(event) {
  const textArea = event.target;
  if (!event.data || !textArea.matches('[class*="st-key-pasted-"] textarea')) return;
  const text = textArea.value.slice(0, textArea.selectionStart) + event.data + textArea.value.slice(textArea.selectionEnd);
  if (text.length <= MAX_TEXT_LENGTH) return;
  event.preventDefault();
  const transfer = new DataTransfer();
  transfer.items.add(new File([text], "The pasted table", { type: "text/plain" }));
  const uploader = document.querySelector(".st-key-uploader input[type=file]");
  uploader.files = transfer.files;
  uploader.dispatchEvent(new Event("change", { bubbles: true }));
  textArea.dispatchEvent(new KeyboardEvent("keydown", { key: "Escape", bubbles: true })); // close the popover
}

document.addEventListener("beforeinput", uploadLargePaste, { capture: true });
