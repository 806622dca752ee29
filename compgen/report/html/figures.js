"use strict";
for (const button of document.querySelectorAll(".zoom")) {
  button.onclick = () => {
    button.setAttribute("aria-pressed", button.getAttribute("aria-pressed") === "false");
    button.scrollIntoView({block: "nearest"});
  };
}
