# The endpoint and the dummy keys come from the sandbox's environment.
provider "aws" {
  skip_credentials_validation = true
  skip_metadata_api_check     = true
  skip_region_validation      = true
}

variable "name" {
  type = string
}
